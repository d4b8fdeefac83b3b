"""Graphs that are already made: a PyG dataset, or any sequence of our graphs.

A `GraphExample` holds a graph's text and label and points back at the graph, so that splitting, counting and
comparing labels work as they do for a file.
"""

from __future__ import annotations

import inspect
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example
from aspectgraph.graphs.pre_transforms import PRE_TRANSFORM_KEY, Transform, name_of, pre_transformed
from aspectgraph.graphs.vocabulary import Vocabulary


@dataclass(frozen=True, slots=True)
class GraphExample(Example):
    """The graph at `position` of `dataset`, whose ids are those of `vocabulary`."""

    dataset: Any = field(default=None, repr=False, compare=False)
    vocabulary: Vocabulary = field(default_factory=Vocabulary, repr=False, compare=False)
    position: int = 0
    nodes: int = 0
    checksum: int = 0
    pre_transformed_by: str | None = None


def is_dataset(data: object) -> bool:
    listed = isinstance(data, list | tuple) and len(data) > 0 and isinstance(data[0], Data)
    return listed or isinstance(data, torch.utils.data.Dataset)


def attribute_of(dataset: object, name: str) -> Any:
    """A dataset's attribute, also through torch's `Subset` and `ConcatDataset`."""
    if isinstance(dataset, torch.utils.data.Subset):
        return attribute_of(dataset.dataset, name)
    if isinstance(dataset, torch.utils.data.ConcatDataset):
        return attribute_of(dataset.datasets[0], name)
    # A plain `getattr` would make PyG look for the name among the graphs' fields.
    return None if inspect.getattr_static(dataset, name, None) is None else getattr(dataset, name)


def _checksum(graph: Data) -> int:
    total = 0
    for _, value in sorted(graph.items()):
        if isinstance(value, Tensor) and value.layout == torch.strided and value.numel():
            total = zlib.crc32(value.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data, total)
    return total


def examples_from_graphs(dataset: Any, fallback: Vocabulary | None) -> list[Example]:
    """An example for each labelled graph. `fallback` gives the ids of a dataset that doesn't carry its own."""
    if (vocabulary := attribute_of(dataset, "vocabulary") or fallback) is None:
        raise InputError("These graphs don't say which ids they use. Pass their `vocabulary=`.")
    examples: list[GraphExample] = []
    # Seeded, so that a dataset whose transform draws from torch is the same data when a run is resumed.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        for position in range(len(dataset)):
            graph = dataset[position]
            if not isinstance(graph, Data) or not isinstance(graph.y, Tensor) or graph.y.numel() != 1:
                raise InputError(f"Item {position} is not a graph with one label in y. Give a dataset of aspects.")
            if graph.y.is_floating_point() and graph.y.frac():
                raise InputError(f"Graph {position} has y = {graph.y.item():g}, which is no label's id. Give integers.")
            vocabulary.check(graph.get("vocabulary_stamp", ()))
            if (label := int(graph.y)) >= len(vocabulary.labels):
                raise InputError(f"Graph {position} has y = {label}, but its vocabulary has fewer labels. Add them.")
            if label >= 0:
                aspects = (Aspect(None, vocabulary.label_names[label]),)
                text, nodes = graph.get("text", f"graph {_checksum(graph)}"), graph.num_nodes
                examples.append(
                    GraphExample(
                        text,
                        aspects,
                        None,
                        dataset,
                        vocabulary,
                        position,
                        nodes,
                        _checksum(graph),
                        graph.get(PRE_TRANSFORM_KEY),
                    )
                )
    if not examples:
        raise InputError("The dataset has no labelled graphs. Give one whose graphs have a label in y.")
    if len({example.pre_transformed_by for example in examples}) > 1:
        raise InputError("These graphs have not all been through the same `pre_transform`. Give every part the same.")
    return list(examples)


class DatasetGraphs:
    """Batches of one dataset's graphs, as a `GraphStore` gives them, renumbered where `vocabulary` differs.

    `pre_transform` is applied unless the graphs have been through it already.
    """

    def __init__(
        self,
        examples: Sequence[GraphExample],
        vocabulary: Vocabulary,
        device: torch.device,
        pre_transform: Transform | None = None,
    ) -> None:
        self.device, self._stamp = device, vocabulary.stamp
        self.lengths = np.array([max(example.nodes // 2, 1) for example in examples])  # A word has two nodes.
        numbers: dict[str, int] = {}
        self.sentence = np.array([numbers.setdefault(example.text, len(numbers)) for example in examples])
        self._positions = np.array([example.position for example in examples])
        self._labels = torch.tensor([vocabulary.label_id(str(example.aspects[0].label)) for example in examples])
        self._dataset, theirs = examples[0].dataset, examples[0].vocabulary
        if pre_transform is not None and (applied := examples[0].pre_transformed_by) != name_of(pre_transform):
            if applied is not None:
                raise InputError(
                    f"These graphs were changed by {applied}, but the model's `pre_transform` is "
                    f"{name_of(pre_transform)}. Make the dataset with that one, or with none."
                )
            self._dataset = [pre_transformed(self._dataset[e.position].clone(), pre_transform) for e in examples]
            self._positions = np.arange(len(examples))
        self._id_maps = {}
        for key, index in {"word": "words", "tag": "tags", "edge_type": "relations"}.items():
            ids = torch.tensor(getattr(vocabulary, index).ids(getattr(theirs, index)))
            if not torch.equal(ids, torch.arange(len(ids))):
                self._id_maps[key] = ids.to(device)

    def batches(self, plan: Sequence[np.ndarray]) -> Iterator[Batch]:
        return map(self._batch, plan)

    def _batch(self, graphs: np.ndarray) -> Batch:
        positions = self._positions[graphs].tolist()
        if hasattr(type(self._dataset), "batches"):
            batch = next(self._dataset[positions].batches(len(positions), by_length=False))
        else:
            batch = Batch.from_data_list([self._dataset[position] for position in positions])
        batch.y, batch.vocabulary_stamp = self._labels[graphs], [self._stamp] * len(graphs)
        batch = batch.to(self.device)
        for key, ids in self._id_maps.items():
            if key in batch:
                batch[key] = ids[batch[key]]
        return batch
