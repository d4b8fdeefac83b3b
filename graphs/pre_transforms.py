"""A user's `pre_transform`: a change to every graph that a model sees, in training and ever after."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch_geometric.data import Batch, Data

from aspectgraph.errors import InputError
from aspectgraph.graphs.store import GraphStore

Transform = Callable[[Data], Data]
# The field in which a graph carries the name of the `pre_transform` that made it, so that none is applied twice.
PRE_TRANSFORM_KEY = "pre_transformed_by"


def name_of(transform: Transform) -> str:
    """A function's name, or how an object such as PyG's `ToUndirected()` prints itself."""
    function = getattr(transform, "func", transform)  # Inside a `partial`.
    return getattr(function, "__name__", None) or re.sub(r"\s+", " ", re.sub(r" at 0x\w+", "", repr(function)))


def missing(name: str) -> Transform:
    """Stands for a `pre_transform` of which only the name is known."""

    def refuse(_: Data) -> Data:
        raise InputError(f"This model learned from graphs that {name} had changed. Pass that as `pre_transform=`.")

    refuse.__name__ = name
    return refuse


def pre_transformed(graph: Data, transform: Transform) -> Data:
    if not isinstance(changed := transform(graph), Data):
        raise InputError("The `pre_transform=` returned no graph. Make it take one Data, and return one.")
    changed[PRE_TRANSFORM_KEY] = name_of(transform)
    return changed


class TransformedGraphs:
    """A store's graphs, each transformed once on the CPU, and then batched as a `GraphStore` would batch them."""

    def __init__(self, store: GraphStore, transform: Transform, device: torch.device) -> None:
        self.lengths, self.sentence, self.device = store.lengths, store.sentence, device
        graphs = store.batch(np.arange(len(store))).to_data_list() if len(store) else []
        self.graphs: Sequence[Data] = [pre_transformed(graph, transform) for graph in graphs]

    def batches(self, plan: Sequence[np.ndarray]) -> Iterator[Batch]:
        return (Batch.from_data_list([self.graphs[number] for number in part]).to(self.device) for part in plan)
