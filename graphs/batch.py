"""A batch of syntax graphs, with an index on the host that spares a model its checks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

NODE_FIELDS = ("word", "tag", "offsets", "stop_mask", "aspect_mask")
PER_NODE = (*NODE_FIELDS, "root_mask", "opinion_mask")
_NODES, _EDGES = (*NODE_FIELDS, "ptr"), ("edge_index", "edge_type", "root_mask")


def version_of(tensor: Tensor) -> object:
    """A value that changes when the tensor is written to. Where torch keeps no count, it always does."""
    return object() if tensor.is_inference() else getattr(tensor, "_version", object())


def _state(tensor: Tensor) -> object:
    # On the host the values themselves are at hand, which also shows an edit through NumPy or `.data`.
    return tensor.detach().numpy().tobytes() if tensor.is_cpu else (id(tensor), version_of(tensor))


@dataclass(frozen=True)
class HostIndex:
    """A batch's sizes and spans, kept on the host so that a model reads nothing back from the device.

    It is valid until one of the batch's tensors is edited. Till then the batch needs no checking either.

    Attributes:
        lengths: The words in each graph.
        aspects: `[graphs, 2]`, the range of each aspect's words; empty for a NULL target.
        offsets: Gives `[words, 2]`, each word's place in its graph's text. Only a tokenizer asks for them.
        sentence: For each graph, the first one that has the same words.
        sentence_on_device: `sentence` as a tensor on the batch's device.
        max_depth: The most edges in any path.
    """

    lengths: np.ndarray
    aspects: np.ndarray
    offsets: Callable[[], np.ndarray]
    sentence: np.ndarray
    sentence_on_device: Tensor
    max_depth: int
    # Each tensor is kept with its state, so that no other can take its id.
    seen: dict[str, tuple[Tensor, object]] = field(default_factory=dict, repr=False)

    def tied_to(self, data: Data, names: Iterable[str] = _NODES + _EDGES) -> HostIndex:
        """A copy that is valid for as long as these tensors stay as they are now."""
        return replace(self, seen={name: (data[name], _state(data[name])) for name in names})

    def unchanged(self, data: Data, names: Iterable[str]) -> bool:
        return all(name in self.seen and name in data and _state(data[name]) == self.seen[name][1] for name in names)


def host_index_of(data: Data) -> tuple[HostIndex | None, bool]:
    """The batch's index, if its nodes have not been edited, and whether its edges are unchanged too."""
    index = getattr(data, "_host_index", None)
    if index is None or not index.unchanged(data, _NODES):
        return None, False
    return index, index.unchanged(data, _EDGES)


class SyntaxBatch(Batch):
    """A PyG `Batch` that a `GraphStore` cut. `docs/graphs.md` describes the fields, any of which may be edited."""

    word: Tensor
    tag: Tensor
    offsets: Tensor
    stop_mask: Tensor
    aspect_mask: Tensor
    root_mask: Tensor
    text: list[str]
    vocabulary_stamp: list[str]

    def keep_index(self, index: HostIndex) -> None:
        self._host_index: HostIndex | None = index.tied_to(self)

    def _moved(self, move: Callable[[], object]) -> SyntaxBatch:
        """A move makes new tensors with the old values, so what held before it still holds."""
        index, edges_too = host_index_of(self)
        with torch.inference_mode(False):
            move()
        self._host_index = index and index.tied_to(self, _NODES + _EDGES if edges_too else _NODES)
        return self

    def to(self, device: int | str | torch.device, *names: str, non_blocking: bool = False) -> SyntaxBatch:
        return self._moved(lambda: Data.to(self, device, *names, non_blocking=non_blocking))

    def cuda(self, device: int | str | None = None, *names: str, non_blocking: bool = False) -> SyntaxBatch:
        return self._moved(lambda: Data.cuda(self, device, *names, non_blocking=non_blocking))
