"""Many syntax graphs in flat tensors, from which a batch is cut without collating anything."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import Context
from aspectgraph.graphs.examples import excerpt
from aspectgraph.graphs.layout import Layout, first_of_each, pointers, ranges, to_device
from aspectgraph.graphs.trees import join_roots
from aspectgraph.graphs.vocabulary import EXT, Vocabulary

NO_LABEL = -1
_NODE_FIELDS = ("word", "tag", "offsets", "stop_mask", "aspect_mask")


def _reroot_all(heads: np.ndarray, types: np.ndarray, roots: np.ndarray) -> None:
    """`trees.reroot`, in place, on many trees at once: each round turns one more edge of every path."""
    word, head, kind = roots, np.full(len(roots), -1), np.zeros(len(roots), np.int64)
    while len(word):
        above, turned = heads[word], types[word] ^ 1
        heads[word], types[word] = head, kind
        more = above >= 0
        word, head, kind = above[more], word[more], turned[more]


def _depths(heads: np.ndarray) -> np.ndarray:
    depth = (heads >= 0).astype(np.int64)
    above = np.where(heads < 0, np.arange(len(heads)), heads)
    while (further := depth[above]).any():
        depth, above = depth + further, above[above]
    return depth


class GraphStore:
    """The syntax graph of each context, laid end to end as PyG's `InMemoryDataset` lays them.

    Args:
        contexts: One per graph.
        vocabulary: Gives the ids.
        labels: Each graph's label, where known.
        targets: `[graphs, classes]`, distributions to learn in place of the labels.
    """

    def __init__(
        self,
        contexts: Sequence[Context],
        vocabulary: Vocabulary,
        labels: Sequence[str | None] | None = None,
        targets: Tensor | None = None,
    ) -> None:
        first, self.sentence = first_of_each(id(context.parse) for context in contexts)
        parses = [contexts[i].parse for i in first]
        if empty := [parse for parse in parses if not len(parse)]:
            raise InputError(f"The text {excerpt(empty[0].text)} has no words, so it has no graph.")
        self.texts = [context.parse.text for context in contexts]
        self.stamp = vocabulary.stamp
        self.aspects = np.array([context.words for context in contexts], np.int64).reshape(-1, 2)
        sizes = np.array([len(parse) for parse in parses], np.int64)
        self.lengths = sizes[self.sentence]
        self.word_ptr = pointers(self.lengths)
        copies = ranges(pointers(sizes)[self.sentence], self.lengths)

        def per_word(values: list[list[int]]) -> np.ndarray:
            return np.fromiter(chain.from_iterable(values), np.int64)[copies]

        trees = [join_roots(parse.heads, parse.relations) for parse in parses]
        self.words = per_word([vocabulary.words.ids(map(str.lower, parse.words)) for parse in parses])
        tags = per_word([vocabulary.tags.ids(parse.tags) for parse in parses])
        starts, ends = per_word([p.starts for p in parses]), per_word([p.ends for p in parses])
        self.offsets = np.stack([starts, ends], axis=1)
        types = per_word([vocabulary.relations.ids(relations) for _, relations in trees])
        heads = per_word([heads for heads, _ in trees])

        layout = Layout(self.lengths, self.aspects, self.sentence, self.words, self.offsets)
        base = self.word_ptr[layout.graph_of_word]
        heads = np.where(heads < 0, -1, heads + base)
        _reroot_all(heads, types, (self.word_ptr[:-1] + self.aspects[:, 0])[self.aspects[:, 1] > 0])
        self.depths = np.zeros(len(contexts), np.int64)
        np.maximum.at(self.depths, layout.graph_of_word, _depths(heads) + 1)

        ids = [NO_LABEL if label is None else vocabulary.label_id(label) for label in labels or ()]
        self.tensors = {
            **self._nodes(layout, tags),
            **self._edges(layout, np.where(heads < 0, -1, heads - base), types, vocabulary.relations[EXT]),
            "y": torch.tensor(ids or [NO_LABEL] * len(contexts), dtype=torch.long),
        }
        if targets is not None:
            self.tensors["target"] = targets

    @staticmethod
    def _nodes(layout: Layout, tags: np.ndarray) -> dict[str, Tensor]:
        def spread(values: np.ndarray) -> Tensor:
            nodes = np.zeros((2 * len(values), *values.shape[1:]), values.dtype)
            nodes[layout.word_nodes] = values
            return torch.from_numpy(nodes)

        fields = {
            "word": layout.words,
            "tag": tags,
            "offsets": layout.offsets,
            "aspect_mask": layout.in_aspect,
        }
        is_word = spread(np.ones(len(tags), bool))
        return {name: spread(values) for name, values in fields.items()} | {"stop_mask": ~is_word}

    @staticmethod
    def _edges(layout: Layout, heads: np.ndarray, types: np.ndarray, ext: int) -> dict[str, Tensor]:
        # Every node but the root has one edge into it, and the edges are in the order of those nodes.
        source, target, kind = np.empty((3, 2 * len(heads)), np.int64)
        words, stops = layout.word_nodes, layout.stop_nodes
        source[words], target[words], kind[words] = heads, layout.position, types
        source[stops], target[stops], kind[stops] = layout.position, layout.position + stops - words, ext
        kept = source >= 0
        edge_index = np.stack([source[kept], target[kept]])
        return {"edge_index": torch.from_numpy(edge_index), "edge_type": torch.from_numpy(kind[kept])}

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def device(self) -> torch.device:
        return self.tensors["y"].device

    def to(self, device: torch.device | str) -> GraphStore:
        moved = copy.copy(self)
        for_gpu = torch.device(device).type == "cuda" and self.device.type == "cpu"
        moved.tensors = {
            name: (tensor.pin_memory() if for_gpu else tensor).to(device, non_blocking=for_gpu)
            for name, tensor in self.tensors.items()
        }
        return moved

    def _slices(self, node_ptr: np.ndarray) -> dict[str, Tensor]:
        nodes, graphs = torch.from_numpy(node_ptr), torch.arange(len(node_ptr))
        slices = dict.fromkeys([*self.tensors, "text", "vocabulary_stamp"], graphs)
        return slices | dict.fromkeys(_NODE_FIELDS, nodes) | dict.fromkeys(("edge_index", "edge_type"), nodes - graphs)

    def collated(self) -> tuple[Data, dict[str, Tensor]]:
        """The `data` and `slices` of an `InMemoryDataset`. The tensors are shared, not copied."""
        data = Data(**self.tensors, text=self.texts, vocabulary_stamp=[self.stamp] * len(self))
        if len(self) == 1:  # PyG hands a lone graph out as it is, without slicing.
            data.text, data.vocabulary_stamp = self.texts[0], self.stamp
        data._num_nodes = (2 * self.lengths).tolist()
        data.num_nodes = 2 * int(self.word_ptr[-1])
        return data, self._slices(2 * self.word_ptr)

    def batch(self, graphs: np.ndarray, vectors: Tensor | None = None) -> Batch:
        """These graphs, as `Batch.from_data_list` would give them, cut on the store's device.

        With `vectors`, a table by word id, the batch has `x` too.
        """
        device, count = self.device, len(graphs)
        lengths, starts = self.lengths[graphs], self.word_ptr[graphs]
        node_ptr, number = 2 * pointers(lengths), np.arange(count)
        num_nodes = int(node_ptr[-1])
        node_shift = 2 * starts - node_ptr[:-1]
        plan = np.stack([graphs, 2 * lengths, node_ptr[:-1], node_shift, node_shift - graphs + number])
        chosen, sizes, first_node, to_stored_node, to_stored_edge = to_device(plan, device)

        graph_of_node = torch.repeat_interleave(sizes, output_size=num_nodes)
        graph_of_edge = torch.repeat_interleave(sizes - 1, output_size=num_nodes - count)
        nodes = to_stored_node.index_select(0, graph_of_node) + torch.arange(num_nodes, device=device)
        edges = to_stored_edge.index_select(0, graph_of_edge) + torch.arange(num_nodes - count, device=device)

        batch = Batch(_base_cls=Data)
        for name, tensor in self.tensors.items():
            if name == "edge_index":
                ends = torch.stack([tensor[0].index_select(0, edges), tensor[1].index_select(0, edges)])
                batch[name] = ends + first_node.index_select(0, graph_of_edge)
            else:
                rows = nodes if name in _NODE_FIELDS else edges if name == "edge_type" else chosen
                batch[name] = tensor.index_select(0, rows)
        batch.text = [self.texts[graph] for graph in graphs.tolist()]
        batch.vocabulary_stamp = [self.stamp] * count
        batch.batch, batch.ptr, batch.num_nodes = graph_of_node, to_device(node_ptr, device), num_nodes

        # What `Batch.to_data_list` needs.
        batch._num_graphs, batch._num_nodes = count, (2 * lengths).tolist()
        batch._slice_dict = self._slices(node_ptr)
        if vectors is not None:
            batch.x, batch._slice_dict["x"] = vectors.index_select(0, batch.word), batch._slice_dict["word"]
        batch._inc_dict = dict.fromkeys(batch._slice_dict) | {"edge_index": torch.from_numpy(node_ptr[:-1])}

        words = ranges(starts, lengths)
        batch._layout = Layout(
            lengths,
            self.aspects[graphs],
            self.sentence[graphs],
            self.words[words],
            self.offsets.take(words, axis=0),
            int(self.depths[graphs].max()),
        )
        return batch
