"""Graphs to time a model on. They can be repeated, since few datasets fill a GPU's batches."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Subset
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader

from aspectgraph.graphs.samplers import plan_batches
from aspectgraph.graphs.store import GraphStore


class ListedGraphs:
    """Any sequence of PyG graphs, which PyG's `DataLoader` collates on the host."""

    def __init__(self, graphs: Any) -> None:
        self.graphs = graphs

    def __len__(self) -> int:
        return len(self.graphs)

    def repeated(self, total: int) -> ListedGraphs:
        return ListedGraphs(Subset(self.graphs, (np.arange(total) % len(self)).tolist()))

    def to(self, device: torch.device) -> ListedGraphs:
        return self

    def listed(self) -> ListedGraphs:
        return self

    def epoch(self, size: int) -> Iterable[Batch]:
        """In an order that follows from torch's random state."""
        return DataLoader(self.graphs, size, shuffle=True)


class StoredGraphs:
    """The graphs of a store that have these numbers, or all. Their batches are cut where the store is."""

    def __init__(self, store: GraphStore, numbers: Sequence[int] | np.ndarray | None = None) -> None:
        self.store, self.numbers = store, np.arange(len(store)) if numbers is None else np.asarray(numbers, np.int64)
        self.lengths, self.sentence = store.lengths[self.numbers], store.sentence[self.numbers]

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def device(self) -> torch.device:
        return self.store.device

    def repeated(self, total: int) -> StoredGraphs:
        """Each repeat counts as another sentence, so that a model encodes it anew."""
        repeat, graph = np.divmod(np.arange(total), len(self))
        more = StoredGraphs(self.store, self.numbers[graph])
        more.sentence = self.sentence[graph] + repeat * (self.sentence.max() + 1)
        return more

    def to(self, device: torch.device) -> StoredGraphs:
        moved = copy.copy(self)
        moved.store = self.store.to(device)
        return moved

    def listed(self) -> ListedGraphs:
        return ListedGraphs(self.store.batch(self.numbers).to_data_list())

    def batches(self, plan: Sequence[np.ndarray]) -> Iterator[Batch]:
        return self.store.batches([self.numbers[part] for part in plan], [self.sentence[part] for part in plan])

    def plan(self, size: int) -> list[np.ndarray]:
        """An epoch's batches of similar length, in an order that follows from torch's random state."""
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        return plan_batches(self.lengths, self.sentence, size, rng)

    def epoch(self, size: int) -> Iterable[Batch]:
        return (next(self.batches([part])) for part in self.plan(size))


TimedGraphs = ListedGraphs | StoredGraphs
