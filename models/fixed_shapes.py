"""RepWalk's and SA-GCN's losses on batches of a few fixed shapes, so that a step can be replayed as a CUDA graph.

The graphs lie on the device as a row per word. A batch is cut there, as a table `[graphs, width]`, from nothing but the
graphs' numbers. No value on the host depends on which graphs those are, apart from the width.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.structures import contract
from aspectgraph.graphs.view import BatchView, Words
from aspectgraph.models.encoders import unpadded
from aspectgraph.models.encoders.recurrent import GRUEncoder
from aspectgraph.models.encoders.transformer import TransformerEncoder
from aspectgraph.models.execution import Graphs
from aspectgraph.models.kernels.gru import BiGRU
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.sagcn import SAGCN

# A width is a multiple of so many words, or of so many pieces for a transformer.
_WORD_STEP, _PIECE_STEP = 8, 16
_GRAPHS_AT_ONCE = 2048


class UnsupportedError(Exception):
    """These graphs, or this model, can't be trained on fixed shapes. The message says why."""


class _Table(NamedTuple):
    """Where a batch's items, words or pieces, are among those of all graphs.

    Attributes:
        rows: `[graphs, width]`. The padding repeats a graph's last item.
        mask: `[graphs, width]`, false at the padding.
        lengths: `[graphs]`.
    """

    rows: Tensor
    mask: Tensor
    lengths: Tensor

    @staticmethod
    def of(ptr: Tensor, graphs: Tensor, width: int) -> "_Table":
        first, columns = ptr[graphs], torch.arange(width, device=ptr.device)
        lengths = ptr[graphs + 1] - first
        return _Table(
            first[:, None] + torch.minimum(columns, lengths[:, None] - 1), columns < lengths[:, None], lengths
        )


def _whole_rows(marked: Tensor) -> Words:
    """Each row of a table as one graph, padding included, with the marked cells as its aspect."""
    return Words.of(torch.arange(len(marked) + 1, device=marked.device) * marked.size(1), marked.flatten())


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
        for start in range(0, len(graphs.lengths), _GRAPHS_AT_ONCE):
            view = model.read(graphs.batch(np.arange(start, min(start + _GRAPHS_AT_ONCE, len(graphs.lengths)))))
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
        columns = {name: view.of_words(name) for name in ("word", "tag", "aspect_mask", "opinion_mask") if name in data}
        columns |= {name: data[name] for name in ("y", "target") if name in data} | {"words": view.sizes}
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

    def __call__(self, graphs: Tensor, counts: Tensor, width: int) -> Tensor:
        """`counts` is 1 for each of the graphs, but 0 for one that only fills a short batch."""
        model, table = self.model, _Table.of(self.ptr["words"], graphs, width)
        labels = {name: self.columns[name][graphs] for name in ("y", "target") if name in self.columns}
        in_aspect = self.columns["aspect_mask"][table.rows] & table.mask
        is_null = ~in_aspect.any(1, keepdim=True)
        if isinstance(model.encoder, TransformerEncoder):
            x, term_x, term = self._transformer(model.encoder, graphs, table)
        else:
            x = term_x = self._gru(model.encoder, table)  # type: ignore[arg-type]
            term = _whole_rows(in_aspect | (is_null & table.mask))

        # Each cell of the padding is a root that belongs to the aspect, so it has no edges and gets no weight.
        cells, head = torch.arange(len(x), device=x.device).view_as(table.rows), self.columns["head"][table.rows]
        heads = torch.where(table.mask & (head >= 0), head + cells[:, :1], -1).flatten()
        excluded = (in_aspect | ~table.mask).flatten()
        if isinstance(model, SAGCN):
            edges = torch.stack([heads.where(heads >= 0, cells.flatten()), cells.flatten()])
            null_roots = (is_null & table.mask & (head < 0)).flatten()
            tree = contract(_whole_rows(excluded.view_as(cells)), cells.flatten() % width, edges, null_roots, width + 1)
            return model._cross_entropy(model._classify(x, term_x, term, tree).logits, labels, counts)

        # For RepWalk, each row is two graphs: the real one, and its padding, which doesn't count.
        ptr = torch.stack([cells[:, 0], cells[:, 0] + table.lengths], dim=1).flatten()
        ptr = functional.pad(ptr, (0, 1), value=len(x))
        trace = model.walk(x, heads, self.columns["relation"][table.rows].flatten(), excluded, ptr, self.max_depth)
        opinions = None
        if model.config.opinion_weight and "opinion_mask" in self.columns:
            opinions = Words.of(ptr, excluded), self.columns["opinion_mask"][table.rows].flatten()
        both_counts = functional.pad(counts[:, None], (0, 1)).flatten()
        return model._cross_entropy(trace.logits[::2], labels, counts) + model._walk_loss(
            trace, ptr, opinions, both_counts
        )

    def _gru(self, encoder: GRUEncoder, table: _Table) -> Tensor:
        """`[cells, channels]`."""
        embeddings = ((encoder.words, "word"), (encoder.tags, "tag"))
        x = torch.cat([embed(self.columns[name][table.rows]) for embed, name in embeddings if embed is not None], dim=2)
        x = encoder.highway(encoder.dropout(x))
        return (encoder.gru.padded(x, table.lengths) if isinstance(encoder.gru, BiGRU) else x).flatten(0, 1)

    def _transformer(self, encoder: TransformerEncoder, graphs: Tensor, words: _Table) -> tuple[Tensor, Tensor, Words]:
        """The words' features, the pieces', and which of the pieces are the term's."""
        pieces = _Table.of(self.ptr["pieces"], graphs, min(words.rows.size(1), encoder.pairs.limit))
        ids, types = (self.columns[name][pieces.rows].flatten() for name in ("id", "type"))
        cells = torch.arange(len(ids), device=ids.device)
        hidden = unpadded.encode(
            encoder.transformer, ids, types if encoder.has_types else None, pieces.mask, cells, cells
        )

        def within(ranges: Tensor) -> Tensor:
            columns = cells[: pieces.rows.size(1)]
            return (ranges[..., :1] <= columns) & (columns < ranges[..., 1:])

        of_word = within(self.columns["word_range"][words.rows]).to(hidden.dtype)
        x = (of_word @ hidden.unflatten(0, pieces.rows.shape)).to(hidden.dtype) / of_word.sum(
            2, keepdim=True
        ).clamp_min(1)
        return x.flatten(0, 1), hidden, _whole_rows(within(self.columns["term_range"][graphs]))
