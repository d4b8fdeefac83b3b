"""Checks of a layer's input, which hold however the layer is run."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import check_ids

_NO_LIMIT = 2**31


def check_features(x: Tensor) -> None:
    """Refuse the calls that no layer here can serve."""
    if torch.jit.is_tracing():
        raise InputError(
            "torch.jit.trace would freeze this example's depth and sizes into the layer. "
            "Use torch.export.export, or torch.onnx.export with dynamo=True."
        )
    if not isinstance(x, Tensor):
        raise InputError(
            f"x is a {type(x).__name__}, but this layer takes one tensor for all nodes, not a pair (x_src, x_dst). "
            "Join the types of nodes with HeteroData.to_homogeneous()."
        )


def shaped_as(tensor: Tensor, other: Tensor) -> Tensor:
    """`tensor` itself. ONNX keeps none of our checks of shapes, but it does refuse to stack two that differ."""
    if not torch.compiler.is_exporting():
        return tensor
    longer = [functional.pad(part.long(), (0, 1)) for part in (tensor, other)]  # It would pass over an empty one.
    return torch.stack(longer)[0, ..., :-1].to(tensor.dtype)


class ValueChecks:
    """The checks that depend on the tensors' values, for one call of a layer.

    To raise an error, a check must read from the device. Where that is unwanted, or impossible as in compiled and
    exported code, a fault makes the result NaN instead.

    Attributes:
        raises: Whether a fault is an error.
    """

    def __init__(self, may_read: bool) -> None:
        self.raises = may_read and not torch.compiler.is_compiling()
        self._faults: list[Tensor] = []

    def fail_if(self, faults: Tensor, message: str) -> None:
        if not self.raises:
            self._faults.append(faults.sum())  # In ONNX, `any` of nothing is not false.
        elif faults.any():
            raise InputError(message)

    def ids(self, name: str, ids: Tensor, limit: int) -> Tensor:
        """The ids as int64, safe to index with. They must run from 0 to below `limit`."""
        ids = _integers(name, ids)
        if self.raises:
            check_ids(name, ids, limit)
            return ids
        within = ids.clamp(0, limit - 1)
        self.fail_if(within != ids, name)
        return within

    def indices(self, name: str, ids: Tensor, limit: int) -> Tensor:
        """As `ids`, for those that go straight into `index_select` or a scatter.

        Eager torch refuses any that are out of range by itself. Compiled code and ONNX would count back from the end.
        """
        return self.ids(name, ids, limit) if self.raises or torch.compiler.is_compiling() else _integers(name, ids)

    def batch(self, batch: Tensor, x: Tensor, num_graphs: int | None) -> Tensor:
        """Each node's graph, as `ids` gives it."""
        if batch.shape != x.shape[:1]:
            raise InputError(f"x has {x.size(0)} nodes, but batch is {list(batch.shape)}. Give each node's graph.")
        return self.ids("batch", shaped_as(batch, x[:, 0]), _NO_LIMIT if num_graphs is None else num_graphs)

    def nan_if_failed(self, out: Tensor) -> Tensor:
        return out.masked_fill(sum(self._faults[1:], self._faults[0]) > 0, math.nan) if self._faults else out


def _integers(name: str, ids: Tensor) -> Tensor:
    if ids.is_floating_point() or ids.dtype == torch.bool:
        raise InputError(f"{name} holds {ids.dtype}. Give whole numbers, as int64 or int32.")
    return ids.long()
