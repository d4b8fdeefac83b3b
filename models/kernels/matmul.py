"""Matrix products through oneDNN, which torch ships but doesn't use by itself: in float32, and in int8.

torch sends float32 products to MKL, which leaves AVX-512 unused on AMD processors. Only there is oneDNN the faster,
and used. It compiles a kernel for each new shape, which takes milliseconds, so callers round their row counts with
`bucket`.
"""

from collections.abc import Callable
from functools import cache, cached_property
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


def _suits_onednn(x: Tensor) -> bool:
    return x.is_cpu and has_onednn() and x.dtype == torch.float32 and x.numel() > 2 * x.size(-1)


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
    if torch.compiler.is_compiling() or not _suits_onednn(x) or torch.is_autocast_enabled("cpu"):
        return functional.linear(x, weight, bias)
    return _Linear.apply(x.reshape(-1, x.size(-1)), weight, bias).view(*x.shape[:-1], -1)


def project(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T` for any number of rows: through oneDNN only if they are many, and a `bucket` size."""
    suits = not torch.compiler.is_compiling() and 2048 <= len(x) == bucket(len(x))
    return linear(x, weight) if suits else x @ weight.t()


def quantise(x: Tensor, largest: int = 127) -> tuple[Tensor, Tensor]:
    """Each row as int8 of at most this size, and the `[rows, 1]` scales that restore it."""
    scale = torch.maximum(x.amax(1, keepdim=True), x.amin(1, keepdim=True).neg_()).clamp_min_(1e-12).div_(largest)
    return (x / scale).round_().to(torch.int8), scale


def _int8_weights(weight: Tensor, scale: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return torch.ops.onednn.qlinear_prepack(weight, None), scale, torch.zeros(len(scale), dtype=torch.long)


def _int8_product(x: Tensor, packed: tuple[Tensor, Tensor, Tensor], bias: Tensor | None) -> Tensor:
    unsigned = x.view(torch.uint8).bitwise_xor_(128)  # Adds 128. The processor multiplies unsigned bytes by signed.
    return torch.ops.onednn.qlinear_pointwise(unsigned, 1.0, 128, *packed, bias, 1.0, 0, torch.float32, "none", [], "")


@cache
def _is_exact(weight: int) -> bool:
    """Whether oneDNN's product is there, and is right for weights of this size."""

    def largest_sums() -> Tensor:
        x, weights = (torch.full((64, 64), value, dtype=torch.int8) for value in (127, weight))
        return _int8_product(x, _int8_weights(weights, torch.ones(64, dtype=torch.float32)), None)

    return _works(largest_sums, 64 * 127 * weight)


def has_int8(device: torch.device) -> bool:
    """Whether int8 products are faster here than float32's. That takes an x86 processor with AVX2."""
    return device.type == "cpu" and processor_has("_is_avx2_supported") and _is_exact(63)


class Int8Linear:
    """A linear map of `[rows, channels]` in int8, for inference on a CPU. The weights are packed once.

    Each row has a scale of its own and the sums are exact, so a row's result doesn't depend on the other rows. The
    caller must keep that true of all that comes before. Rounding turns a difference in a float's last bit into a
    whole step of int8, and every later product spreads that.

    Args:
        weight: As `nn.Linear` has it.
        bias: Likewise.
        bounded: Promises inputs within [-1, 1], which then need no scales.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, *, bounded: bool = False) -> None:
        # Without VNNI, a processor adds pairs of products in 16 bits, which only weights of 7 bits can't overflow.
        self.weight, scale = quantise(weight.detach(), 127 if _is_exact(127) else 63)
        self.scale, self.bounded = scale.flatten() / (127 if bounded else 1), bounded
        self.bias = torch.zeros_like(self.scale) if bias is None else bias.detach()

    @cached_property
    def _packed(self) -> tuple[Tensor, Tensor, Tensor] | None:
        return _int8_weights(self.weight, self.scale) if _is_exact(int(self.weight.abs().max())) else None

    def __getstate__(self) -> dict[str, Any]:
        """Packed weights can't be copied."""
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    def _multiply(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if self._packed is None:
            return functional.linear(x.float(), self.weight * self.scale[:, None], bias)
        return _int8_product(x, self._packed, bias)

    def __call__(self, x: Tensor) -> Tensor:
        if self.bounded:
            return self._multiply((x * 127).round_().to(torch.int8), self.bias)
        rows, row_scale = quantise(x)
        out = self._multiply(rows)
        return torch.addcmul(self.bias, out, row_scale, out=out)
