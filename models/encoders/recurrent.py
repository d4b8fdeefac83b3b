"""Word vectors and tag embeddings under a bidirectional GRU (RepWalk's eq. 4) or LSTM."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.layout import bucket, places
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.graphs.view import BatchView, PaddedView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import ENCODER_SETTINGS, EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded, Encoder
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.gru import BiGRU
from aspectgraph.models.kernels.lstm import BiLSTM, Highway

MAX_DISTANCE = 80


def word_embedding(
    vocabulary: Vocabulary, vectors: str | None, size: int, *, blank: bool = False, random_unknown: bool = False
) -> nn.Embedding:
    """Fixed pre-trained vectors, or without `vectors` a table to learn. A `blank` one awaits saved weights."""
    if vectors is None:
        return nn.Embedding(len(vocabulary.words), size, padding_idx=0)
    table = torch.empty(len(vocabulary.words), size) if blank else WordVectors(vectors).table(vocabulary)
    if random_unknown and not blank:
        unknown = ~table.any(dim=1)
        table[unknown] = table[unknown].uniform_(-0.25, 0.25)
    return nn.Embedding.from_pretrained(table)


class GRUEncoder(Encoder):
    """Without markers or positions, the aspects of one sentence share one pass."""

    settings = ENCODER_SETTINGS - {"freeze_pieces", "freeze_layers", "in_channels"}

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__(vocabulary, config)
        self.words = self.tags = self.positions = self.markers = None
        self.gru: BiGRU | BiLSTM | None = None
        if config.use_words:
            blank, size = saved is not None, config.word_size
            self.words = word_embedding(
                vocabulary, config.vectors, size, blank=blank, random_unknown=config.random_unknown
            )
            config.word_size = self.words.embedding_dim
        if config.use_tags:
            self.tags = nn.Embedding(len(vocabulary.tags), config.tag_size, padding_idx=0)
        if config.position_size:
            self.positions = nn.Embedding(2 * MAX_DISTANCE + 1, config.position_size)
        size = sum(table.embedding_dim for table in (self.words, self.tags, self.positions) if table)
        self.highway = Highway(size, config.highway_layers)
        if config.use_gru:
            self.gru = self._network(size, config)
            if config.markers:
                self.markers = nn.Parameter(torch.randn(2, size) / 2)
        self.shares_sentences = self.markers is None and self.positions is None
        self.term_apart = config.term_apart
        self.dropout = Dropout(config.embedding_dropout)
        self.channels = 2 * config.gru_size if config.use_gru else size

    @staticmethod
    def _network(size: int, config: EncoderConfig) -> BiGRU | BiLSTM:
        return BiGRU(size, config.gru_size, config.gru_layers, config.embedding_dropout / 2)

    @classmethod
    def word_vectors(cls, config: EncoderConfig) -> str | None:
        return config.vectors if config.use_words else None

    def use_int8(self) -> None:
        if isinstance(self.gru, BiGRU):
            self.gru.use_int8()

    def forward(self, graphs: BatchView) -> Encoded:
        lengths, sizes = graphs.lengths, graphs.sizes
        tokens = word_rows = torch.arange(len(graphs.words), device=graphs.device)
        if isinstance(graphs, PaddedView):
            x = self._embed(graphs, tokens)[0].unflatten(0, (len(lengths), -1))
            return Encoded((self.gru.padded(x, sizes) if isinstance(self.gru, BiGRU) else x).flatten(0, 1), word_rows)
        if self.shares_sentences:
            # Only the first graph over each sentence is read. The others become sequences of no tokens.
            sentence, sentence_on_device = graphs.first_graphs()
            lengths = lengths * (sentence == np.arange(len(lengths)))
            sizes = sizes * (sentence_on_device == tokens[: len(lengths)])
            graph, step = places(sizes, int(lengths.sum()))
            tokens = graphs.ptr.index_select(0, graph) + step
            first = (sizes.cumsum(0) - sizes).index_select(0, sentence_on_device)
            word_rows = first.index_select(0, graphs.graph) + graphs.position
        x, rows = self._embed(graphs, tokens)
        if self.markers is not None:
            word_rows, rows = _marked(graphs, rows, len(x))
            x, lengths, sizes = torch.cat([x, self.markers]), lengths + 2, sizes + 2
        x = self._run(x, rows, lengths, sizes)
        if not self.term_apart:
            return Encoded(x, word_rows)

        # The term as a text of its own. A NULL target's is the whole sentence.
        (start, end), spans = graphs.span(), np.diff(graphs.aspects).ravel()
        lengths, sizes = np.where(spans > 0, spans, graphs.lengths), torch.where(end > 0, end - start, graphs.sizes)
        graph, step = places(sizes, int(lengths.sum()))
        term = self._run(*self._embed(graphs, (graphs.ptr[:-1] + start).index_select(0, graph) + step), lengths, sizes)
        term_rows = torch.arange(len(x), len(x) + len(step), device=x.device)
        return Encoded(torch.cat([x, term]), word_rows, term_rows, functional.pad(sizes.cumsum(0), (1, 0)))

    def _embed(self, graphs: BatchView, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Inputs, and the row among them of each of these words."""
        nodes, data = graphs.words.index_select(0, tokens), graphs.data
        rows = torch.arange(len(nodes), device=nodes.device)
        if self.gru is not None and self.positions is None and not self.training and nodes.is_cpu and graphs.may_sync:
            # Without dropout, tokens with the same word and tag have the same input.
            kinds = (data.word.numpy()[nodes.numpy()].astype(np.int64) << 20) + data.tag.numpy()[nodes.numpy()]
            _, distinct, inverse = np.unique(kinds, return_index=True, return_inverse=True)
            nodes, rows = nodes.index_select(0, torch.from_numpy(distinct)), torch.from_numpy(inverse)
        tables = ((self.words, data.word), (self.tags, data.tag))
        parts = [table(ids.index_select(0, nodes)) for table, ids in tables if table is not None]
        if self.positions is not None:
            distance = graphs.distance().index_select(0, tokens).clamp(-MAX_DISTANCE, MAX_DISTANCE)
            parts.append(self.positions(distance + MAX_DISTANCE))
        return self.highway(self.dropout(torch.cat(parts, dim=1))), rows

    def _run(self, x: Tensor, rows: Tensor, lengths: np.ndarray, sizes: Tensor) -> Tensor:
        if self.gru is None:
            return x
        if isinstance(self.gru, BiLSTM):
            return self.gru(x.index_select(0, rows), lengths, sizes)
        learned = self.markers is not None or len(self.highway.steps) > 0
        frozen = self.words.embedding_dim if self.words and not (self.words.weight.requires_grad or learned) else 0
        return self.gru(x, rows, lengths, frozen, bucket(len(rows)) - len(rows) if x.is_cpu else 0, sizes)


class LSTMEncoder(GRUEncoder):
    """The same with an LSTM, which `gru_size` and `gru_layers` then describe. It has no dropout between layers."""

    @staticmethod
    def _network(size: int, config: EncoderConfig) -> BiLSTM:
        return BiLSTM(size, config.gru_size, config.gru_layers)


def _marked(graphs: BatchView, rows: Tensor, marker: int) -> tuple[Tensor, Tensor]:
    """With the rows `marker` and `marker + 1` put round each aspect: each word's place, and each token's row."""
    (start, end), graph, position = graphs.span(), graphs.graph, graphs.position
    first = graphs.ptr[:-1] + 2 * torch.arange(len(start), device=start.device)
    words = first[graph] + position + (position >= start[graph]) + (position >= end[graph])
    tokens = rows.new_full((len(rows) + 2 * len(start),), marker).index_fill(0, first + end + 1, marker + 1)
    return words, tokens.index_copy(0, words, rows)
