import pytest
import torch
from torch.nn import functional

from aspectgraph.models.kernels import matmul


@pytest.fixture(params=["AMD EPYC 9R14", "Intel Xeon 2.60GHz"])
def processor(request, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": request.param}, raising=False)
    monkeypatch.setattr(matmul, "has_onednn", matmul.has_onednn.__wrapped__)
    return request.param


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="needs an x86 processor")
def test_intel_keeps_mkl_and_its_low_precisions(processor, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert matmul.has_onednn() == ("AMD" in processor)
    assert matmul.has_bfloat16(torch.device("cpu"))


def test_linear_equals_torchs_with_its_gradients(processor):
    inputs = [torch.randn(*shape, requires_grad=True) for shape in ((3, 7, 8), (5, 8), (5,))]
    ours, theirs = matmul.linear(*inputs), functional.linear(*inputs)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in (ours, theirs)))


def test_buckets_are_few_and_tight():
    sizes = [matmul.bucket(count) for count in range(1, 5000)]
    assert all(count <= size <= count * 1.125 for count, size in enumerate(sizes, 1))
    assert len(set(sizes)) < 90


def test_without_torchs_private_operators_the_public_ones_give_the_same(monkeypatch):
    x, weight = torch.randn(7, 8), torch.randn(5, 8)
    fast = matmul.linear(x, weight), matmul.int8_linear(weight, None)(x)
    monkeypatch.delattr(torch, "_int_mm")
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", None, raising=False)
    for probe in ("has_onednn", "_has_int_mm"):
        monkeypatch.setattr(matmul, probe, getattr(matmul, probe).__wrapped__)
    assert not matmul.has_onednn()
    assert not matmul.has_int8(x.device)
    torch.testing.assert_close((matmul.linear(x, weight), matmul.int8_linear(weight, None)(x)), fast)
