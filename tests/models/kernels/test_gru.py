import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from aspectgraph import matmul
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.gru import BiGRU, Packing

LENGTHS = [[1], [5], [3, 7, 1, 7], list(range(1, 20)) * 2]


def plain(gru, x, lengths):
    for layer in gru.layers:
        x = torch.cat(unpack_sequence(layer(pack_sequence(x.split(lengths), enforce_sorted=False))[0]))
    return x


@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-11), (torch.float32, 1e-4)])
@pytest.mark.parametrize("layers", [1, 2])
def test_kernel_equals_autograd_through_torchs_gru(lengths, dtype, tolerance, layers):
    gru = BiGRU(6, 5, layers).to(dtype)
    table = torch.randn(9, 6, dtype=dtype, requires_grad=True)
    rows = np.random.default_rng(0).integers(9, size=sum(lengths))
    ours, theirs = gru(table, rows, np.array(lengths)), plain(gru, table[rows], lengths)
    upstream, inputs = torch.randn_like(ours), [table, *gru.parameters()]
    close = {"atol": tolerance, "rtol": tolerance}
    torch.testing.assert_close(ours, theirs, **close)
    torch.testing.assert_close(*(torch.autograd.grad(out, inputs, upstream) for out in (ours, theirs)), **close)
    with torch.no_grad():
        torch.testing.assert_close(gru(table, rows, np.array(lengths)), theirs, **close)


def test_bfloat16_gradients_are_close_to_float32s():
    gru, x, lengths = BiGRU(32, 32), torch.randn(90, 32), np.array([40, 30, 20])
    upstream, found = torch.randn(90, 64), []
    for mixed in (False, True):
        with torch.autocast("cpu", enabled=mixed):
            out = gru(x, np.arange(90), lengths)
        found.append(torch.autograd.grad((out * upstream).sum(), list(gru.parameters())))
    assert out.dtype == torch.bfloat16
    assert all((exact - rough).norm() < 0.02 * exact.norm() for exact, rough in zip(*found, strict=True))


def test_frozen_columns_skip_only_their_own_gradient():
    gru, x = BiGRU(6, 5).double(), torch.randn(9, 6, dtype=torch.float64, requires_grad=True)
    full, part = (torch.autograd.grad(gru(x, np.arange(9), np.array([4, 5]), n).sum(), x)[0] for n in (0, 4))
    torch.testing.assert_close(part[:, 4:], full[:, 4:])


@pytest.mark.parametrize("lengths", LENGTHS)
def test_the_gpus_packing_gives_the_same(lengths):
    gru, x = BiGRU(6, 5), torch.randn(sum(lengths), 6)
    out = gru._library(0, x, np.arange(len(x)), Packing(np.array(lengths), rounded=False))
    torch.testing.assert_close(out, plain(gru, x, lengths))


def test_int8_is_close_but_not_the_same():
    gru, x = BiGRU(64, 32).eval(), torch.randn(90, 64)
    with torch.no_grad():
        exact = gru(x, np.arange(90), np.array([30] * 3))
        gru.use_int8()
        error = (gru(x, np.arange(90), np.array([30] * 3)) - exact).abs().max()
    assert 0 < error < 0.05


def test_linear_equals_torchs_with_its_gradients():
    inputs = [torch.randn(*shape, requires_grad=True) for shape in ((3, 7, 8), (5, 8), (5,))]
    ours, theirs = matmul.linear(*inputs), functional.linear(*inputs)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in (ours, theirs)))


def test_buckets_are_few_and_tight():
    sizes = [matmul.bucket(count) for count in range(1, 5000)]
    assert all(count <= size <= count * 1.125 for count, size in enumerate(sizes, 1))
    assert len(set(sizes)) < 90


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(p):
    out = Dropout(p)(torch.ones(333, 1001))
    assert (out == 0).float().mean() == pytest.approx(p, abs=0.005)
    assert out.mean() == pytest.approx(1, abs=0.01)
    assert Dropout(p).eval()(out) is out
