"""RepWalk's and SA-GCN's losses on batches of a few fixed shapes, so that a step can be replayed as a CUDA graph.

The graphs lie on the device as a row per word. A batch is cut there, as a table `[graphs, width]`, from nothing but the
graphs' numbers. No value on the host depends on which graphs those are, apart from the width. The model's own `loss`
then runs on it.
"""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.store import Graphs
from aspectgraph.graphs.structures import Tree
from aspectgraph.graphs.view import BatchView, PaddedBatch
from aspectgraph.models.encoders.recurrent import GRUEncoder
from aspectgraph.models.encoders.transformer import TransformerEncoder
from aspectgraph.models.kernels.gru import BiGRU
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.sagcn import SAGCN

# A width is a multiple of so many words, or of so many pieces for a transformer.
_WORD_STEP, _PIECE_STEP = 8, 16
_GRAPHS_AT_ONCE = 2048
_PER_NODE, _LABELS = ("word", "tag", "aspect_mask", "opinion_mask"), ("y", "target")


class UnsupportedError(Exception):
    """These graphs, or this model, can't be trained on fixed shapes. The message says why."""


def _table(ptr: Tensor, graphs: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """`[graphs, width]`: the rows of these graphs' words or pieces, padded with the last, and which are no padding."""
    first, columns = ptr[graphs, None], torch.arange(width, device=ptr.device)
    lengths = ptr[graphs + 1, None] - first
    return first + torch.minimum(columns, lengths - 1), columns < lengths


def _check_model(model: nn.Module) -> None:
    if type(model) not in (RepWalk, SAGCN):
        raise UnsupportedError("the model is neither RepWalk nor SA-GCN")
    encoder = model.encoder
    plain_gru = type(encoder) is GRUEncoder and isinstance(encoder.gru, BiGRU | None)
    if plain_gru and encoder.shares_sentences and not encoder.term_apart:  # type: ignore[union-attr]
        return
    if not (type(encoder) is TransformerEncoder and encoder.unpadded):
        raise UnsupportedError("its encoder is neither a plain GRU nor of BERT's family")


class FixedShapeLoss:
    """A model's mean loss on some of `graphs`, which are copied to `device`. It may raise `UnsupportedError`."""

    def __init__(self, model: RepWalk | SAGCN, graphs: Graphs, device: torch.device) -> None:
        _check_model(model)
        self.model, self.max_depth = model, 0
        parts = defaultdict(list)
        numbers = np.arange(len(graphs.lengths))
        for view in map(model.read, graphs.batches(np.split(numbers, numbers[_GRAPHS_AT_ONCE::_GRAPHS_AT_ONCE]))):
            if view.max_depth is None:
                raise UnsupportedError("the graphs have been transformed or edited")
            self.max_depth = max(self.max_depth, view.max_depth)
            for name, values in self._columns(view).items():
                parts[name].append(values.to(device))
        self.columns = {name: torch.cat(values) for name, values in parts.items()}
        sizes = {name: self.columns[name] for name in ("words", "pieces") if name in self.columns}
        self.ptr = {name: functional.pad(counts.cumsum(0), (1, 0)) for name, counts in sizes.items()}
        step = _PIECE_STEP if "pieces" in sizes else _WORD_STEP
        self._widths = -(-torch.stack([*sizes.values()]).amax(0).cpu().numpy() // step) * step

    def _columns(self, view: BatchView) -> dict[str, Tensor]:
        """All that the model reads of some graphs, with a row per graph, per word or per piece."""
        data, (parent, child) = view.data, view.data.edge_index
        place = view.position[view.word_of_node()]
        columns = {name: view.of_words(name) for name in _PER_NODE if name in data}
        columns |= {name: data[name] for name in _LABELS if name in data} | {"words": view.sizes}
        columns["head"] = torch.full_like(place, -1).index_copy(0, child, place[parent])[view.words]
        columns["relation"] = torch.zeros_like(place).index_copy(0, child, data.edge_type)[view.words]
        if isinstance(encoder := self.model.encoder, TransformerEncoder):  # So the texts are tokenised only once.
            pieces = encoder.pairs(view)
            row_starts = np.arange(len(pieces.ids))[:, None] * pieces.ids.shape[1]
            arrays = {"pieces": pieces.mask.sum(1), "id": pieces.ids[pieces.mask], "type": pieces.types[pieces.mask]}
            arrays["word_range"] = pieces.words - row_starts.repeat(view.lengths, axis=0)
            arrays["term_range"] = pieces.terms - row_starts
            columns |= {name: torch.from_numpy(values) for name, values in arrays.items()}
        return columns

    def width(self, graphs: np.ndarray) -> int:
        """The width of the table that these graphs need."""
        return int(self._widths[graphs].max())

    def __call__(self, graphs: Tensor, is_real: Tensor, width: int) -> Tensor:
        """`is_real` is 1 for each of the graphs, but 0 for one that only fills a short batch."""
        columns, (rows, is_word) = self.columns, _table(self.ptr["words"], graphs, width)
        ptr, head = torch.arange(len(graphs) + 1, device=graphs.device) * width, columns["head"][rows]
        heads = torch.where(is_word & (head >= 0), head + ptr[:-1, None], -1)
        tree, nodes = Tree.of_heads(heads.flatten(), columns["relation"][rows].flatten()), rows.flatten().repeat(2)
        batch = PaddedBatch(is_word=is_word, is_real=is_real, max_depth=self.max_depth, ptr=2 * ptr)
        batch.edge_index, batch.edge_type, batch.root_mask = tree.edge_index, tree.edge_type, tree.root_mask
        batch.stop_mask = torch.arange(len(nodes), device=nodes.device) >= rows.numel()
        for name in columns.keys() & {*_PER_NODE, *_LABELS}:
            batch[name] = columns[name][graphs if name in _LABELS else nodes]
        if isinstance(encoder := self.model.encoder, TransformerEncoder):
            pieces, batch.is_piece = _table(self.ptr["pieces"], graphs, min(width, encoder.pairs.limit))
            batch.piece_id, batch.piece_type = columns["id"][pieces], columns["type"][pieces]
            batch.word_range, batch.term_range = columns["word_range"][rows], columns["term_range"][graphs]
        return self.model.loss(batch)
