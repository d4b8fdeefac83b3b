"""A batch as the models read it: checked, and indexed by word on its own device.

Everything here follows from the batch's tensors as they are now. The batch's `HostIndex` only spares the
checks, for as long as those tensors stay the same.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import segment, softmax

from aspectgraph.errors import InputError
from aspectgraph.graphs.batch import NODE_FIELDS, host_index_of
from aspectgraph.graphs.layout import first_of_each, pointers, to_device
from aspectgraph.graphs.spanning import check_shapes
from aspectgraph.graphs.vocabulary import EXT_ID

_NODES_MOVED = (
    "A model needs each graph's words first and then their stop nodes, but these nodes were added, dropped "
    "or reordered. Remove that transform, or use the layers directly."
)


@dataclass(eq=False)
class Words:
    """The words of a batch, one graph after another.

    Attributes:
        ptr: `[graphs + 1]`, where each graph's words start.
        graph: `[words]`, each word's graph.
        in_aspect: `[words]`, Boolean.
    """

    ptr: Tensor
    graph: Tensor
    in_aspect: Tensor

    @staticmethod
    def of(ptr: Tensor, in_aspect: Tensor) -> Words:
        return Words(ptr, torch.repeat_interleave(ptr.diff(), output_size=len(in_aspect)), in_aspect)

    def sum(self, values: Tensor) -> Tensor:
        """From a row per word to a row per graph."""
        return segment(values, self.ptr)

    def softmax(self, scores: Tensor) -> Tensor:
        """Over each graph's words."""
        return softmax(scores, self.graph, num_nodes=len(self.ptr) - 1)

    def count(self, mask: Tensor) -> Tensor:
        """For each word, how many of its graph's words are marked."""
        return torch.zeros_like(self.ptr).index_add(0, self.graph, mask.long()).index_select(0, self.graph)

    @property
    def in_null_target(self) -> Tensor:
        """The words of the graphs that have no aspect."""
        return self.count(self.in_aspect) == 0

    @property
    def in_term(self) -> Tensor:
        """The aspect's words, or all words for a NULL target."""
        return self.in_aspect | self.in_null_target

    def shares(self, mask: Tensor, dtype: torch.dtype) -> Tensor:
        """The weights that make `sum` a mean over the marked words."""
        return mask.to(dtype) / self.count(mask)

    def term_mean(self, x: Tensor) -> Tensor:
        return self.sum(x * self.shares(self.in_term, x.dtype)[:, None])


def word_ptr(data: Data) -> Tensor:
    """`[graphs + 1]`, where each graph's words start among those of the batch."""
    if "ptr" in data:
        return data.ptr // 2
    return torch.arange(2, device=data.stop_mask.device) * (len(data.stop_mask) // 2)


def _sizes(data: Data, may_sync: bool) -> np.ndarray:
    """The nodes in each graph. PyG keeps them on the host when it collates a batch."""
    if "ptr" not in data:
        return np.array([len(data.stop_mask)])
    kept = None if may_sync else getattr(data, "_slice_dict", {}).get("stop_mask")
    return np.diff((data.ptr if kept is None or len(kept) != len(data.ptr) else kept).cpu().numpy())


class BatchView(Words):
    """One of our graphs, or a batch of them.

    Args:
        data: The graphs.
        may_sync: Whether the checks may read from a GPU. If not, a fault makes `nan_if_faulty` give NaN.

    Attributes:
        lengths: The words in each graph, on the host.
        sizes: The same on the device.
        position: `[words]`, each word's place in its graph.
        words: `[words]`, each word's node.
        stops: `[words]`, each word's stop node.
        max_depth: The most edges in any path, if the edges are known to be as we made them.
    """

    def __init__(self, data: Data, may_sync: bool = True) -> None:
        if not isinstance(data, Data):
            raise InputError(f"A model reads a Data or a Batch, but this is {type(data).__name__}.")
        if missing := [key for key in (*NODE_FIELDS, "vocabulary_stamp") if key not in data]:
            raise InputError(
                f"The graphs have no {', '.join(missing)}. Make them with SyntaxGraphBuilder or our datasets, "
                "and keep their fields."
            )
        if data.stop_mask.dim() != 1:
            raise InputError("Our models read sparse batches, but this one is dense. Use DataLoader, without ToDense.")
        self.data, self.device, self.num_nodes = data, data.stop_mask.device, len(data.stop_mask)
        self.may_sync = may_sync or data.stop_mask.is_cpu
        self._faults: list[Tensor] = []
        self._host_index, edges_known = host_index_of(data)
        self.max_depth = self._host_index.max_depth if self._host_index and edges_known else None
        self.lengths = self._host_index.lengths if self._host_index else self._read_lengths()

        ptr = word_ptr(data)
        self.sizes, order = ptr.diff(), torch.arange(self.num_nodes // 2, device=self.device)
        graph = torch.repeat_interleave(self.sizes, output_size=len(order))
        first = ptr.index_select(0, graph)
        self.position, self.words, self.stops = order - first, order + first, order + ptr[1:].index_select(0, graph)
        super().__init__(ptr, graph, self.of_words("aspect_mask").bool())
        if not self._host_index:
            self.fail_if(self.of_words("stop_mask").bool() | ~data.stop_mask[self.stops].bool(), _NODES_MOVED)

    def _read_lengths(self) -> np.ndarray:
        sizes, data = _sizes(self.data, self.may_sync), self.data
        counts = {int(sizes.sum()), data.num_nodes, *(len(data[key]) for key in NODE_FIELDS)}
        if len(counts) > 1 or (sizes % 2).any() or not sizes.all():
            raise InputError(_NODES_MOVED)
        return sizes // 2

    def fail_if(self, faults: Tensor, message: str) -> None:
        """Raise if any is true. Where that would wait for a GPU, leave it to `nan_if_faulty`."""
        if not self.may_sync:
            self._faults.append(faults.any())
        elif faults.any():
            raise InputError(message)

    def nan_if_faulty(self, x: Tensor) -> Tensor:
        """`x`, or NaN if a check that could not raise has failed."""
        return x.masked_fill(torch.stack(self._faults).any(), math.nan) if self._faults else x

    def of_words(self, name: str) -> Tensor:
        """The words' rows of a field that has one per node."""
        if len(values := self.data[name]) != self.num_nodes:
            raise InputError(
                f"The graphs have {self.num_nodes} nodes, but {name} has {len(values)} rows. Give one each."
            )
        return values.index_select(0, self.words)

    def word_of_node(self) -> Tensor:
        """`[nodes]`: the word that each node is, or is the stop node of."""
        order = torch.arange(len(self.words), device=self.device)
        return order.new_empty(self.num_nodes).index_copy_(0, self.words, order).index_copy_(0, self.stops, order)

    def span(self) -> tuple[Tensor, Tensor]:
        """Per graph, the position of the aspect's first word, and the one after its last; 0 and 0 for a NULL target."""
        end = torch.zeros_like(self.sizes).scatter_reduce(0, self.graph, (self.position + 1) * self.in_aspect, "amax")
        inside = self.position.masked_fill(~self.in_aspect, self.num_nodes)
        return end.scatter_reduce(0, self.graph, inside, "amin"), end

    def distance(self) -> Tensor:
        """`[words]`: negative before the aspect and positive after it; 0 inside it, and for a NULL target."""
        start, end = (edge.index_select(0, self.graph) for edge in self.span())
        return (self.position - self.position.clamp(start, end - 1)) * (end > 0)

    # What a tokenizer needs, on the host. Unless it is known, it is read from the device.

    @property
    def texts(self) -> list[str]:
        texts = self.data.text if "text" in self.data else []
        if len(texts := [texts] if isinstance(texts, str) else texts) != len(self.lengths):
            raise InputError("A transformer reads each graph's text, which these lack. Keep the field `text`.")
        return texts

    @property
    def offsets(self) -> np.ndarray:
        """`[words, 2]`, each word's place in its graph's text."""
        return self._host_index.offsets() if self._host_index else self.of_words("offsets").cpu().numpy()

    @property
    def aspects(self) -> np.ndarray:
        """`[graphs, 2]`, as `span` gives them."""
        return self._host_index.aspects if self._host_index else torch.stack(self.span(), dim=1).cpu().numpy()

    @property
    def sentence(self) -> np.ndarray:
        """For each graph, the first with the same words and tags. Where only a GPU knows, each stands alone."""
        if self._host_index:
            return self._host_index.sentence
        if self.device.type != "cpu":
            return np.arange(len(self.lengths))
        tokens, ptr = torch.stack([self.of_words("word"), self.of_words("tag")], dim=1).numpy(), pointers(self.lengths)
        first, number = first_of_each(tokens[start:end].tobytes() for start, end in zip(ptr, ptr[1:], strict=False))
        return first[number]

    def first_graphs(self) -> tuple[np.ndarray, Tensor]:
        """`sentence`, on the host and on the device."""
        sentence = self.sentence
        if self._host_index and self._host_index.sentence_on_device.device == self.device:
            return sentence, self._host_index.sentence_on_device
        if self._host_index or self.device.type == "cpu":
            return sentence, to_device(sentence, self.device)
        return sentence, torch.arange(len(sentence), device=self.device)

    # The edges. Each is checked when a model asks for it, so that none fails on what it doesn't read.

    def edge_index(self) -> Tensor:
        if (edge_index := self.data.edge_index) is None:
            raise InputError(
                "The graphs have no edge_index, as after ToDense or ToSparseTensor. Remove that transform."
            )
        if self.max_depth is not None:
            return edge_index
        check_shapes(edge_index, None, None, self.num_nodes)
        within = edge_index.long().clamp(0, self.num_nodes - 1)
        source, target = self.graph[self.word_of_node()][within]
        self.fail_if(
            (within != edge_index).any(0) | (source != target),
            "An edge leaves its graph, for another one or for a node that doesn't exist. Add edges to each "
            "graph before batching, and only between its own nodes.",
        )
        return within

    def edge_type(self, edge_index: Tensor, num_relations: int) -> Tensor:
        if "edge_type" not in self.data:
            raise InputError("The graphs have no edge_type, which this model reads. Keep that field.")
        edge_type = self.data.edge_type
        if self.max_depth is not None:
            return edge_type
        check_shapes(edge_index, edge_type, None, self.num_nodes)
        within = edge_type.long().clamp(0, num_relations - 1)
        self.fail_if(
            within != edge_type,
            f"An edge_type is not one of the model's {num_relations} ids. Merging edges adds their types up, "
            'unless it is given reduce="min".',
        )
        # Either alone may be meant: a parser can have a relation `ext`, and an ablation can blank all types.
        is_ext, at_stop = edge_type == EXT_ID, self.data.stop_mask.bool()[edge_index].any(0)
        self.fail_if(
            (is_ext & ~at_stop).any() & (at_stop & ~is_ext).any(),
            "edge_type no longer matches edge_index: the edges were reordered without their types, as "
            "RemoveDuplicatedEdges() and Data.coalesce() do. Our graphs have no duplicates, so leave that step "
            'out, or use RemoveDuplicatedEdges(key="edge_type").',
        )
        return within

    def root_mask(self, edge_index: Tensor) -> Tensor:
        """`[nodes]`. In a graph that was stored without it: the aspect's first word, or else the word with no head."""
        if self.max_depth is not None:
            return self.data.root_mask
        if "root_mask" in self.data:
            check_shapes(edge_index, None, self.data.root_mask, self.num_nodes)
            is_root = self.of_words("root_mask")
        else:
            start, end = (edge.index_select(0, self.graph) for edge in self.span())
            headless = self.in_aspect.new_ones(self.num_nodes).index_fill(0, edge_index[1], False)[self.words]
            is_root = torch.where(end > 0, self.position == start, headless)
        self.fail_if(
            self.count(is_root) != 1,
            "A graph has no root, or several. Mark one word in its root_mask. A NULL target that was stored "
            "without one needs its edges as they were made.",
        )
        return is_root.new_zeros(self.num_nodes).index_copy(0, self.words, is_root)


class PaddedBatch(Data):
    """Checked graphs, each padded to the same number of words, whose shapes and values the host never has to read.

    All the words come first, and then all the stop nodes. Each cell of the padding is a root with no children.

    Attributes:
        is_word: `[graphs, width]`, false at the padding.
        is_real: `[graphs]`, 1 for each graph, but 0 for one that only fills a short batch.
        max_depth: The most edges in any path.
    """


class PaddedView(BatchView):
    """The padding counts as part of the aspect, which gives it no weight and no edges, but not as part of the term."""

    def __init__(self, data: PaddedBatch) -> None:
        (count, width), self.is_word = data.is_word.shape, data.is_word.flatten()
        self.data, self.device, self.num_nodes = data, self.is_word.device, 2 * count * width
        self.lengths, self.max_depth, self.may_sync, self._faults = np.full(count, width), data.max_depth, False, []
        self.words, self.stops = torch.arange(self.num_nodes, device=self.device).view(2, -1)
        self.position, self.sizes = self.words % width, data.is_word.sum(1)
        Words.__init__(self, word_ptr(data), self.words // width, self.of_words("aspect_mask") | ~self.is_word)

    @property
    def in_null_target(self) -> Tensor:
        return self.is_word & (self.count(self.in_aspect & self.is_word) == 0)

    def shares(self, mask: Tensor, dtype: torch.dtype) -> Tensor:
        return super().shares(mask & self.is_word, dtype)

    @property
    def in_term(self) -> Tensor:
        return super().in_term & self.is_word
