"""Matrix products through oneDNN, which torch ships but doesn't use for float32.

torch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors. Only there is oneDNN the faster,
and used. It compiles a kernel for each new shape, which takes milliseconds, so callers round their row counts with
`bucket`.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from aspectgraph.devices import onednn_is_faster, processor_has
from aspectgraph.graphs.layout import bucket


def _works(operation: Callable[[], Tensor], expected: float) -> bool:
    """Whether one of torch's private operators is there, and still does what we rely on."""
    try:
        with torch.device("cpu"), torch.autocast("cpu", enabled=False):
            return bool((operation() == expected).all())
    except (AttributeError, RuntimeError, TypeError):
        return False


@cache
def has_onednn() -> bool:
    """Whether `product` goes through oneDNN on this processor."""
    a = torch.ones(4, 4, dtype=torch.float32, device="cpu")
    return onednn_is_faster() and _works(lambda: torch.ops.mkldnn._linear_pointwise(a, a, a[0], "none", [], ""), 5)


@cache
def _has_int_mm() -> bool:
    a = torch.ones(32, 32, dtype=torch.int8, device="cpu")
    return _works(lambda: torch._int_mm(a, a), 32)


def has_int8(device: torch.device) -> bool:
    """Whether int8 products are fast here. Without AVX-512 VNNI, torch falls back on a plain loop."""
    return device.type == "cpu" and processor_has("_is_vnni_supported") and _has_int_mm()


def _suits_onednn(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and x.numel() > 0 and len(x) > 2 and has_onednn()


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """`a @ b + bias`, outside autograd."""
    if _suits_onednn(a):
        if not a.is_contiguous():
            a = a[None].contiguous()[0]  # With two dimensions, torch transposes on one thread, and slowly.
        return torch.ops.mkldnn._linear_pointwise(a, b.t(), bias, "none", [], "")
    return a @ b if bias is None else torch.addmm(bias, a, b)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.t(), bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        grad = grad.contiguous()
        for_x, for_weight, for_bias = ctx.needs_input_grad
        return (
            product(grad, weight) if for_x else None,
            product(grad.t(), x) if for_weight else None,
            grad.sum(0) if for_bias else None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`."""
    if torch.compiler.is_compiling() or not _suits_onednn(x.flatten(0, -2)) or torch.is_autocast_enabled("cpu"):
        return functional.linear(x, weight, bias)
    return _Linear.apply(x.reshape(-1, x.size(-1)), weight, bias).view(*x.shape[:-1], -1)


def project(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T` for any number of rows: through oneDNN only if they are many, and a `bucket` size."""
    suits = not torch.compiler.is_compiling() and 2048 <= len(x) == bucket(len(x))
    return linear(x, weight) if suits else x @ weight.t()


def quantise(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each row as int8, and the `[rows, 1]` scales that restore it."""
    scale = x.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12).div_(127)
    return (x / scale).round_().to(torch.int8), scale


def _int8_map(columns: Tensor, scale: Tensor, shift: Tensor, bounded: bool, x: Tensor) -> Tensor:
    flat = x.reshape(-1, x.size(-1))
    flat, row_scale = ((flat * 127).round_().to(torch.int8), None) if bounded else quantise(flat)
    out = torch._int_mm(flat, columns).float() if _has_int_mm() else flat.float() @ columns.float()
    out = out if row_scale is None else out.mul_(row_scale)
    return torch.addcmul(shift, out, scale, out=out).view(*x.shape[:-1], -1)


def int8_linear(weight: Tensor, bias: Tensor | None, *, bounded: bool = False) -> Callable[[Tensor], Tensor]:
    """A linear map in int8, for inference. `bounded` promises inputs within [-1, 1], which saves a pass."""
    rows, scale = quantise(weight.detach())
    scale = scale.flatten() / 127 if bounded else scale.flatten()
    shift = torch.zeros_like(scale) if bias is None else bias.detach()
    return partial(_int8_map, rows.t().contiguous(), scale, shift, bounded)
