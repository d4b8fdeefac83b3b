"""RepWalk's encoder: word vectors and tag embeddings under a bidirectional GRU (eq. 4)."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aspectgraph.graphs.layout import Layout, pointers, ranges, to_device
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.matmul import bucket
from aspectgraph.models.config import EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded, Encoder
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.gru import BiGRU


def word_embedding(vocabulary: Vocabulary, vectors: str | None, size: int, *, blank: bool = False) -> nn.Embedding:
    """Fixed pre-trained vectors, or without `vectors` a table to learn. A `blank` one awaits saved weights."""
    if vectors is None:
        return nn.Embedding(len(vocabulary.words), size, padding_idx=0)
    table = torch.empty(len(vocabulary.words), size) if blank else WordVectors(vectors).table(vocabulary)
    return nn.Embedding.from_pretrained(table)


class GRUEncoder(Encoder):
    """Without markers, the aspects of one sentence share one pass."""

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__(vocabulary, config)
        self.words = self.tags = self.gru = self.markers = None
        size = 0
        if config.use_words:
            self.words = word_embedding(vocabulary, config.vectors, config.word_size, blank=saved is not None)
            size = config.word_size = self.words.embedding_dim
        if config.use_tags:
            self.tags = nn.Embedding(len(vocabulary.tags), config.tag_size, padding_idx=0)
            size += config.tag_size
        if config.use_gru:
            self.gru = BiGRU(size, config.gru_size, config.gru_layers, config.embedding_dropout / 2)
            if config.markers:
                self.markers = nn.Parameter(torch.randn(2, size) / 2)
        self.shares_sentences = self.markers is None
        self.dropout = Dropout(config.embedding_dropout)
        self.channels = 2 * config.gru_size if config.use_gru else size

    @classmethod
    def word_vectors(cls, config: EncoderConfig) -> str | None:
        return config.vectors if config.use_words else None

    def use_int8(self) -> None:
        if self.gru is not None:
            self.gru.use_int8()

    def _embed(self, batch: Any, nodes: np.ndarray) -> Tensor:
        index = to_device(nodes, batch.word.device)
        tables = ((self.words, batch.word), (self.tags, batch.tag))
        parts = [table(ids.index_select(0, index)) for table, ids in tables if table is not None]
        return self.dropout(torch.cat(parts, dim=1))

    def forward(self, batch: Any, layout: Layout) -> Encoded:
        shared = layout.sentence if self.shares_sentences else np.arange(len(layout.lengths))
        _, first, sequence = np.unique(shared, return_index=True, return_inverse=True)
        lengths = layout.lengths[first]
        nodes = ranges(2 * layout.word_ptr[first], lengths)
        word_rows = ranges(pointers(lengths)[sequence], layout.lengths)
        rows = np.arange(len(nodes))
        if self.gru is not None and not self.training and batch.word.is_cpu:
            # Without dropout, tokens with the same word and tag have the same input.
            kinds = (batch.word.numpy()[nodes] << 20) + batch.tag.numpy()[nodes]
            _, distinct, rows = np.unique(kinds, return_index=True, return_inverse=True)
            nodes = nodes[distinct]
        x = self._embed(batch, nodes)

        if self.markers is not None:
            places = (layout.word_ptr[:-1, None] + layout.aspects).ravel()
            rows = np.insert(rows, places, np.tile([len(x), len(x) + 1], len(lengths)))
            word_rows, lengths = np.flatnonzero(rows < len(x)), lengths + 2
            x = torch.cat([x, self.markers])
        if self.gru is not None:
            fixed = self.words is not None and not self.words.weight.requires_grad and self.markers is None
            frozen = self.words.embedding_dim if self.words and fixed else 0
            x = self.gru(x, rows, lengths, frozen, spare=bucket(len(rows)) - len(rows))

        # A NULL target's term is the whole sentence.
        start, end = layout.aspects.T
        term_lengths = np.where(end > 0, end - start, layout.lengths)
        term_rows = word_rows[ranges(layout.word_ptr[:-1] + start, term_lengths)]
        return Encoded(x, word_rows, term_rows, term_lengths, None, np.zeros(len(start), bool))
