"""`torch.compile` over a few padded shapes. On a GPU each shape is also captured as a CUDA graph.

The two graph layers are many small operations, so they gain the most. The encoders stay as they are:
cuDNN's GRU can't be compiled, and a transformer's time is in its matrix products.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.models.conv.repwalk_conv import RepWalkConv
from aspectgraph.models.conv.selective_conv import SelectiveAttentionConv
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.sagcn import SAGCN

_Layer = Callable[..., tuple[Tensor, Tensor]]


def _padded(size: int, least: int) -> int:
    """The next power of two above `size`."""
    return max(1 << size.bit_length(), least)


def _walk(
    compiled: _Layer,
    x: Tensor,
    edge_index: Tensor,
    edge_type: Tensor,
    max_depth: int | None,
    _: bool,
    rows: Tensor,
    root_mask: Tensor,
) -> tuple[Tensor, Tensor]:
    nodes, edges = len(rows), len(edge_type)
    # One size fixes all the others. The filler edges lead to the last filler node, which is cut off.
    size = _padded(max(nodes, 2 * len(x)), 1024)
    reach, probabilities = compiled(
        functional.pad(x, (0, 0, 0, size // 2 - len(x))),
        functional.pad(edge_index, (0, size - edges), value=size - 1),
        functional.pad(edge_type, (0, size - edges)),
        256 if max_depth is not None and max_depth <= 256 else size,
        True,
        functional.pad(rows, (0, size - nodes)),
        functional.pad(root_mask, (0, size - nodes)),
    )
    return reach[:nodes].clone(), probabilities[:edges].clone()


def _select(compiled: _Layer, x: Tensor, mask: Tensor, _: bool) -> tuple[Tensor, Tensor]:
    count, nodes = mask.shape
    more = (0, _padded(nodes - 1, 32) - nodes, 0, _padded(count - 1, 16) - count)
    out, attention = compiled(functional.pad(x, (0, 0, *more)), functional.pad(mask, more), True)
    return out[:count, :nodes].clone(), attention[:count, :, :nodes, :nodes].clone()


@contextmanager
def compiled_layers(
    model: nn.Module, device: torch.device, *, enabled: bool = True, backend: str = "inductor"
) -> Iterator[None]:
    """Within the block, the graph layers of a `RepWalk` or `SAGCN` are compiled."""
    mode, backend = ("reduce-overhead", "inductor") if device.type == "cuda" else (None, backend)
    # A user's model may call the same layers in other ways than these wrappers take.
    ours = [part for part in model.modules() if enabled and type(part) in (RepWalk, SAGCN)]
    layers = [m for part in ours for m in part.modules() if isinstance(m, RepWalkConv | SelectiveAttentionConv)]
    for layer in layers:
        compiled: Callable[..., Any] = torch.compile(layer.forward, dynamic=False, mode=mode, backend=backend)
        vars(layer)["forward"] = partial(_walk if isinstance(layer, RepWalkConv) else _select, compiled)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]
