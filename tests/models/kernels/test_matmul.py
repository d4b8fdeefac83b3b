import copy

import pytest
import torch
from torch.nn import functional

from aspectgraph import devices
from aspectgraph.graphs.layout import bucket
from aspectgraph.graphs.parsers import spacy_ops
from aspectgraph.models.kernels import matmul


@pytest.fixture(params=[("AMD EPYC 9R14", True), ("AMD EPYC 7R13", False), ("Intel Xeon 2.60GHz", True)])
def processor(request, monkeypatch):
    name, avx512 = request.param
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name}, raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_supported", lambda: avx512)
    monkeypatch.setattr(matmul, "has_onednn", matmul.has_onednn.__wrapped__)
    for module in (matmul, spacy_ops):
        monkeypatch.setattr(module, "onednn_is_faster", devices.onednn_is_faster.__wrapped__)
    return name


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="needs an x86 processor")
def test_onednn_is_used_only_where_mkl_would_leave_avx512_idle(processor, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert matmul.has_onednn() == (processor == "AMD EPYC 9R14")
    assert devices.has_bfloat16(torch.device("cpu"))


@pytest.mark.parametrize("transposed", [False, True])
def test_spacys_products_are_right(processor, transposed):
    x, y = torch.randn(300, 8), torch.randn(8, 5)
    found = spacy_ops.TorchProductOps().gemm(x.numpy(), (y.t() if transposed else y).numpy(), trans2=transposed)
    torch.testing.assert_close(torch.from_numpy(found), x @ y)


def test_linear_equals_torchs_with_its_gradients(processor):
    inputs = [torch.randn(*shape, requires_grad=True) for shape in ((3, 7, 8), (5, 8), (5,))]
    ours, theirs = matmul.linear(*inputs), functional.linear(*inputs)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in (ours, theirs)))


def test_buckets_are_few_and_tight():
    sizes = [bucket(count) for count in range(1, 5000)]
    assert all(count <= size <= count * 1.125 for count, size in enumerate(sizes, 1))
    assert len(set(sizes)) < 90


def test_without_torchs_private_operators_the_public_ones_give_the_same(processor, monkeypatch):
    x, weight = torch.randn(7, 8), torch.randn(5, 8)
    quantised = matmul.Int8Linear(weight, None)
    fast = matmul.linear(x, weight), quantised(x)
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", None, raising=False)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", None, raising=False)
    monkeypatch.setattr(matmul, "_is_exact", matmul._is_exact.__wrapped__)
    assert not matmul.has_onednn()
    assert not matmul.has_int8(x.device)
    torch.testing.assert_close((matmul.linear(x, weight), copy.deepcopy(quantised)(x)), fast)


@pytest.mark.parametrize("bounded", [False, True])
def test_the_largest_int8_products_do_not_overflow(bounded):
    x, weight, bias = (
        torch.tensor([[1.0], [-1.0]]).repeat(1, 256),
        torch.tensor([[3.0], [-3.0]]).repeat(1, 256),
        torch.ones(2),
    )
    torch.testing.assert_close(matmul.Int8Linear(weight, bias, bounded=bounded)(x), functional.linear(x, weight, bias))
