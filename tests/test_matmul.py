import torch
from torch.nn import functional

from aspectgraph import matmul


def test_linear_equals_torchs_with_its_gradients():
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
    assert not matmul.has_onednn() and not matmul.has_int8(x.device)
    torch.testing.assert_close((matmul.linear(x, weight), matmul.int8_linear(weight, None)(x)), fast)
