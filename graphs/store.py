"""Many syntax graphs in flat tensors, from which a batch is cut without collating anything."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch, Data

from aspectgraph.errors import InputError
from aspectgraph.graphs.batch import PER_NODE, HostIndex, SyntaxBatch, version_of
from aspectgraph.graphs.contexts import Context
from aspectgraph.graphs.examples import Span, excerpt
from aspectgraph.graphs.layout import all_to_device, first_of_each, pointers, ranges
from aspectgraph.graphs.spanning import forest_depth, reroot_forest, with_stop_edges
from aspectgraph.graphs.trees import join_roots
from aspectgraph.graphs.vocabulary import EXT_ID, Vocabulary

NO_LABEL = -1
_PER_EDGE = ("edge_index", "edge_type")


def _rows(table: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return table.take(ranges(starts, lengths), axis=0)


class Graphs(Protocol):
    """What training and prediction take their batches from: a `GraphStore`, or anything that stands in for one."""

    lengths: np.ndarray
    sentence: np.ndarray

    @property
    def device(self) -> torch.device: ...

    def batches(self, plan: Sequence[np.ndarray]) -> Iterator[Batch]:
        """For each part of the plan, the graphs with those numbers, as `Batch.from_data_list` would give them."""


class GraphStore:
    """The syntax graph of each context, laid end to end as PyG's `InMemoryDataset` lays them.

    Args:
        contexts: One per graph.
        vocabulary: Gives the ids.
        labels: Each graph's label, where known.
        targets: `[graphs, classes]`, distributions to learn in place of the labels.
        opinions: Each graph's opinions, as offsets in the whole text. They give an `opinion_mask`.

    Attributes:
        lengths: The words in each graph.
        sentence: A number per graph that is equal where the parse is.
        parses: Those distinct parses.
        depths: The most edges in any path of each graph.
    """

    @torch.inference_mode(False)  # Only then does torch count the edits to a tensor.
    def __init__(
        self,
        contexts: Sequence[Context],
        vocabulary: Vocabulary,
        labels: Sequence[str | None] | None = None,
        targets: Tensor | None = None,
        opinions: Sequence[Sequence[Span]] | None = None,
    ) -> None:
        first, self.sentence = first_of_each(id(context.parse) for context in contexts)
        self.parses = parses = [contexts[i].parse for i in first]
        if empty := [parse for parse in parses if not len(parse)]:
            raise InputError(f"The text {excerpt(empty[0].text)} has no words, so it has no graph.")
        self.texts = [context.parse.text for context in contexts]
        self._text_array, self.stamp = np.array(self.texts, object), vocabulary.stamp
        self.aspects = np.array([context.words for context in contexts], np.int64).reshape(-1, 2)
        sizes = np.array([len(parse) for parse in parses], np.int64)
        self.lengths = sizes[self.sentence]
        self.word_ptr = pointers(self.lengths)
        self._copies = ranges(pointers(sizes)[self.sentence], self.lengths)

        def per_word(values: list[list[int]]) -> np.ndarray:
            return np.fromiter(chain.from_iterable(values), np.int64)[self._copies]

        trees = [join_roots(parse.heads, parse.relations) for parse in parses]
        self.offsets = np.stack([per_word([p.starts for p in parses]), per_word([p.ends for p in parses])], axis=1)
        heads = per_word([heads for heads, _ in trees])
        position = ranges(np.zeros_like(self.lengths), self.lengths)
        start, end = np.repeat(self.aspects, self.lengths, axis=0).T
        fields = {
            "word": per_word([vocabulary.words.ids(map(str.lower, parse.words)) for parse in parses]),
            "tag": per_word([vocabulary.tags.ids(parse.tags) for parse in parses]),
            "offsets": self.offsets,
            "aspect_mask": (start <= position) & (position < end),
            "stop_mask": np.ones(len(heads), bool),
            "root_mask": np.where(end > 0, position == start, heads < 0),
        }
        if opinions is not None:
            fields["opinion_mask"] = self._touched(contexts, opinions)
        self._word_nodes = ranges(2 * self.word_ptr[:-1], self.lengths)
        self.tensors = {name: self._per_node(values) for name, values in fields.items()}
        self.tensors["stop_mask"] = ~self.tensors["stop_mask"]
        types = per_word([vocabulary.relations.ids(relations) for _, relations in trees])
        self._add_edges(heads, types, fields["root_mask"], position)
        ids = [NO_LABEL if label is None else vocabulary.label_id(label) for label in labels or ()]
        self.tensors["y"] = torch.tensor(ids or [NO_LABEL] * len(contexts), dtype=torch.long)
        if targets is not None:
            self.tensors["target"] = targets
        self._features: tuple[Tensor, Tensor] | None = None
        self._made = self._versions()

    def _touched(self, contexts: Sequence[Context], spans: Sequence[Sequence[Span]]) -> np.ndarray:
        touched = np.zeros(len(self.offsets), bool)
        for graph, (context, own) in enumerate(zip(contexts, spans, strict=True)):
            words = slice(*self.word_ptr[graph : graph + 2])
            starts, ends = (self.offsets[words] + context.shift).T
            for start, end in own:
                touched[words] |= (starts < end) & (ends > start)
        return touched

    def _per_node(self, values: np.ndarray) -> Tensor:
        nodes = np.zeros((2 * len(values), *values.shape[1:]), values.dtype)
        nodes[self._word_nodes] = values
        return torch.from_numpy(nodes)

    def _add_edges(self, heads: np.ndarray, types: np.ndarray, roots: np.ndarray, position: np.ndarray) -> None:
        """Reroot each tree at its aspect. Every node but the root has one edge into it, and they are in its order."""
        count, lengths = len(heads), np.repeat(self.lengths, self.lengths)
        words, heads = torch.arange(count), np.where(heads < 0, -1, heads + np.arange(count) - position)
        longest = int(self.lengths.max(initial=1))
        parents, child = reroot_forest(torch.from_numpy(heads), torch.from_numpy(roots), longest)
        self.depths = np.maximum.reduceat(forest_depth(parents, longest).numpy(), self.word_ptr[:-1]) + 1
        relations = torch.from_numpy(types)[child] ^ (
            child != words
        )  # A reversed relation's id differs in the last bit.
        kept = parents >= 0
        edge_index, edge_type = with_stop_edges(torch.stack([parents, words])[:, kept], relations[kept], count, EXT_ID)
        # So far all the words come first and then all the stop nodes, but each graph is to have its own nodes together.
        in_graph = torch.from_numpy(np.concatenate([position, position + lengths]))
        order = torch.from_numpy(np.concatenate([self._word_nodes, self._word_nodes + lengths]))[
            edge_index[1]
        ].argsort()
        self.tensors["edge_index"], self.tensors["edge_type"] = in_graph[edge_index[:, order]], edge_type[order]

    def _versions(self) -> list[object]:
        return [(id(self.tensors[name]), version_of(self.tensors[name])) for name in (*PER_NODE[:-1], *_PER_EDGE)]

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has new tensors, so it records only whether these were still as they were made."""
        return vars(self) | {"_made": self._made == self._versions()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._made = self._versions() if state["_made"] else []

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def device(self) -> torch.device:
        return self.tensors["y"].device

    def add_features(self, table: Tensor, rows: np.ndarray | None = None) -> None:
        """Give the graphs an `x`. The table has a row for each word of `parses` in turn, unless `rows` names those."""
        rows = self._copies if rows is None else rows[self._copies]
        self._features = functional.pad(table, (0, 0, 1, 0)), self._per_node(rows + 1)  # Stop nodes get the zeros.

    def features(self, graph: int) -> Tensor | None:
        """One graph's `x`."""
        if self._features is None:
            return None
        table, rows = self._features
        return table.index_select(0, rows[2 * self.word_ptr[graph] : 2 * self.word_ptr[graph + 1]])

    @torch.inference_mode(False)
    def to(self, device: torch.device | str) -> GraphStore:
        for_gpu = torch.device(device).type == "cuda" and self.device.type == "cpu"

        def move(tensor: Tensor) -> Tensor:
            return (tensor.pin_memory() if for_gpu else tensor).to(device, non_blocking=for_gpu)

        moved = copy.copy(self)
        moved.tensors = {name: move(tensor) for name, tensor in self.tensors.items()}
        moved._features = self._features and (move(self._features[0]), move(self._features[1]))
        moved._made = moved._versions() if self._made == self._versions() else []
        return moved

    def _slices(self, node_ptr: np.ndarray) -> dict[str, Tensor]:
        nodes, graphs = torch.from_numpy(node_ptr), torch.arange(len(node_ptr))
        edges, names = nodes - graphs, [*self.tensors, "text", "vocabulary_stamp"]
        return {name: nodes if name in PER_NODE else edges if name in _PER_EDGE else graphs for name in names}

    def collated(self) -> tuple[Data, dict[str, Tensor]]:
        """The `data` and `slices` of an `InMemoryDataset`. The tensors are shared, not copied."""
        data = Data(**self.tensors, text=self.texts, vocabulary_stamp=[self.stamp] * len(self))
        if len(self) == 1:  # PyG hands a lone graph out as it is, without slicing.
            data.text, data.vocabulary_stamp = self.texts[0], self.stamp
        data._num_nodes = (2 * self.lengths).tolist()
        data.num_nodes = 2 * int(self.word_ptr[-1])
        return data, self._slices(2 * self.word_ptr)

    def batch(self, graphs: np.ndarray) -> SyntaxBatch:
        return next(self.batches([graphs]))

    def batches(
        self, plan: Sequence[np.ndarray], sentences: Sequence[np.ndarray] | None = None
    ) -> Iterator[SyntaxBatch]:
        """`batch` for each part of the plan. The whole plan goes to the device at once, so a batch copies nothing.

        `sentences` stands in for each part's `sentence`, to keep graphs of one sentence from sharing an encoder's pass.
        """
        tables = list(map(self._table, plan, sentences or [self.sentence[graphs] for graphs in plan]))
        on_device = all_to_device(tables, self.device) if tables else []
        return map(self._cut, tables, on_device)

    def _table(self, graphs: np.ndarray, sentence: np.ndarray) -> np.ndarray:
        """What `_cut` needs to know of each graph."""
        sizes = 2 * self.lengths[graphs]
        first_node = np.cumsum(sizes) - sizes
        shift = 2 * self.word_ptr[graphs] - first_node
        _, first, number = np.unique(sentence, return_index=True, return_inverse=True)
        return np.stack([graphs, sizes, first_node, shift, shift - graphs + np.arange(len(graphs)), first[number]])

    @torch.inference_mode(False)
    def _cut(self, table: np.ndarray, on_device: Tensor) -> SyntaxBatch:
        graphs, count = table[0], table.shape[1]
        lengths = self.lengths[graphs]
        node_ptr = 2 * pointers(lengths)
        num_nodes = int(node_ptr[-1])
        chosen, sizes, first_node, to_stored_node, to_stored_edge, sentence_on_device = on_device
        order = torch.arange(num_nodes, device=self.device)
        graph_of_node = torch.repeat_interleave(sizes, output_size=num_nodes)
        graph_of_edge = torch.repeat_interleave(sizes - 1, output_size=num_nodes - count)
        nodes = to_stored_node.index_select(0, graph_of_node) + order
        edges = to_stored_edge.index_select(0, graph_of_edge) + order[: num_nodes - count]

        batch = SyntaxBatch(_base_cls=Data)
        for name, tensor in self.tensors.items():
            if name == "edge_index":
                ends = torch.stack([tensor[0].index_select(0, edges), tensor[1].index_select(0, edges)])
                batch[name] = ends + first_node.index_select(0, graph_of_edge)
            else:
                rows = nodes if name in PER_NODE else edges if name == "edge_type" else chosen
                batch[name] = tensor.index_select(0, rows)
        batch.text = self._text_array[graphs].tolist()
        batch.vocabulary_stamp = [self.stamp] * count
        batch.batch, batch.ptr, batch.num_nodes = graph_of_node, functional.pad(sizes.cumsum(0), (1, 0)), num_nodes

        # What `Batch.to_data_list` needs.
        batch._num_graphs, batch._num_nodes = count, (2 * lengths).tolist()
        batch._slice_dict = self._slices(node_ptr)
        if self._features is not None:
            batch.x = self._features[0].index_select(0, self._features[1].index_select(0, nodes))
            batch._slice_dict["x"] = batch._slice_dict["word"]
        batch._inc_dict = dict.fromkeys(batch._slice_dict) | {"edge_index": torch.from_numpy(node_ptr[:-1])}

        if self._made == self._versions():
            offsets = partial(_rows, self.offsets, self.word_ptr[graphs], lengths)
            depth = int(self.depths[graphs].max())
            batch.keep_index(HostIndex(lengths, self.aspects[graphs], offsets, table[-1], sentence_on_device, depth))
        return batch
