"""The ways in which torch can multiply float32 matrices, so that a baseline can be given the fastest.

torch's default on a CPU is MKL, which runs at half speed on AMD. Our own layers use oneDNN there, so a
baseline left on MKL would flatter them.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor

from aspectgraph.models.kernels.matmul import has_onednn, product

Products = Callable[[], AbstractContextManager[object]]
# Below so many multiplications, a call from Python costs more than oneDNN saves.
_SMALL = 2**19


def _suits(a: Tensor, b: Tensor) -> bool:
    return a.dtype == torch.float32 and a.numel() * b.size(-1) >= _SMALL and min(*a.shape[-2:], b.size(-1)) > 2


def _mm(a: Tensor, b: Tensor) -> Tensor:
    return product(a, b) if _suits(a, b) else torch.mm(a, b, out=a.new_empty(0))


def _addmm(bias: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    if _suits(a, b) and bias.shape == b.shape[1:] and beta == alpha == 1:
        return product(a, b, bias)
    return torch.addmm(bias, a, b, beta=beta, alpha=alpha, out=a.new_empty(0))


def _bmm(a: Tensor, b: Tensor) -> Tensor:
    return product(a[0], b[0])[None] if len(a) == 1 and _suits(a, b) else torch.bmm(a, b, out=a.new_empty(0))


@contextmanager
def onednn() -> Iterator[None]:
    """Replace torch's own kernels, which reaches inside `nn.GRU`, `nn.Bilinear` and the backward pass."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings(action="ignore"):
        for name, kernel in {"mm": _mm, "addmm": _addmm, "bmm": _bmm}.items():
            library.impl(name, kernel, "CPU")
    try:
        yield
    finally:
        del library  # torch puts its kernels back when the library is collected.


@contextmanager
def _tf32() -> Iterator[None]:
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def choices(device: torch.device) -> dict[str, Products]:
    """By name, with torch's default last."""
    if device.type == "cuda":
        return {"TF32": _tf32, "default": nullcontext}
    return (
        {"oneDNN": onednn, "default": nullcontext}
        if device.type == "cpu" and has_onednn()
        else {"default": nullcontext}
    )
