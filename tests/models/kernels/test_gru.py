import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from aspectgraph.models.kernels.gru import BiGRU

LENGTHS = [[1], [5], [3, 7, 1, 7], list(range(1, 20)) * 2]


def plain(gru, x, lengths):
    for layer in gru.layers:
        x = torch.cat(unpack_sequence(layer(pack_sequence(x.split(lengths), enforce_sorted=False))[0]))
    return x


@pytest.mark.parametrize("lengths", LENGTHS)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-11), (torch.float32, 1e-4)])
@pytest.mark.parametrize("layers", [1, 2])
def test_kernel_equals_autograd_through_torchs_gru(lengths, dtype, tolerance, layers, monkeypatch):
    monkeypatch.setattr("aspectgraph.models.kernels.gru._FEW_TOKENS", 0)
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
    gru, x, sizes = BiGRU(6, 5, 2), torch.randn(sum(lengths), 6), torch.tensor([0, *lengths])
    torch.testing.assert_close(gru._library(x, torch.arange(len(x)), sizes.numpy(), sizes), plain(gru, x, lengths))


def test_a_layer_is_in_training_mode_whenever_a_backward_pass_may_follow():
    gru, modes, sizes = BiGRU(6, 5).eval(), [], torch.tensor([3])
    gru.layers[0].register_forward_pre_hook(lambda layer, _: modes.append(layer.training))
    for learning in (True, False):
        with torch.set_grad_enabled(learning):
            gru._library(torch.randn(3, 6), torch.arange(3), sizes.numpy(), sizes)
    assert modes == [True, False]
    assert not gru.layers[0].training


def test_int8_is_close_but_not_the_same():
    gru, x = BiGRU(64, 32).eval(), torch.randn(90, 64)
    with torch.no_grad():
        exact = gru(x, np.arange(90), np.array([30] * 3))
        gru.use_int8()
        error = (gru(x, np.arange(90), np.array([30] * 3)) - exact).abs().max()
    assert 0 < error < 0.05


def test_in_int8_no_bit_of_a_sequence_depends_on_its_neighbours_or_on_the_threads():
    gru, x, threads = BiGRU(8, 100, layers=2).eval(), torch.randn(2100, 8), torch.get_num_threads()
    gru.use_int8()
    with torch.no_grad():
        apart = torch.cat([gru(part, np.arange(60), np.full(20, 3)) for part in x.split(60)])
        try:
            torch.set_num_threads(3)
            together = gru(x, np.arange(2100), np.full(700, 3))
        finally:
            torch.set_num_threads(threads)
    assert torch.equal(together, apart)


@pytest.mark.parametrize("lengths", [[9], [0, 9], [4, 2, 3]])
def test_a_few_tokens_give_what_the_kernel_gives(lengths):
    gru, x = BiGRU(8, 6, layers=2).eval(), torch.randn(9, 8)
    by_kernel = gru(x, np.arange(9), np.array(lengths))
    with torch.no_grad():
        torch.testing.assert_close(gru(x, np.arange(9), np.array(lengths)), by_kernel)
