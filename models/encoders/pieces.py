"""Encoders that read a sentence once, without its aspect, from the wordpieces of its words."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.layout import bucket, first_of_each, pointers, ranges, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded, Encoder
from aspectgraph.models.encoders.transformer import TransformerEncoder
from aspectgraph.models.encoders.wordpieces import Pieces
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.gru import BiGRU
from aspectgraph.text.preparation import spelling

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from aspectgraph.graphs.view import BatchView

_MOST_PIECES = 5
_MOST_WORDS = 50_000


class TokenIds(NamedTuple):
    """A batch of sentences as token ids.

    Attributes:
        lengths: The words in each sentence.
        rows: Each word's number among the distinct words.
        pieces: The pieces of the distinct words, one word after another.
        counts: How many pieces each distinct word has.
    """

    lengths: np.ndarray
    rows: np.ndarray
    pieces: np.ndarray
    counts: np.ndarray

    def select(self, firsts: np.ndarray, lengths: np.ndarray) -> TokenIds:
        """A batch of some ranges of the words."""
        rows, used = self.rows[ranges(firsts, lengths)], np.zeros(len(self.counts), bool)
        used[rows] = True
        return TokenIds(lengths, (used.cumsum() - 1)[rows], self.pieces[used.repeat(self.counts)], self.counts[used])


class PieceEncoder(Encoder):
    """Its features don't depend on the aspect, so one pass serves the parser, the tagger and every walk."""

    shares_sentences = True
    tokenizer: Tokenizer
    _known_words: dict[str, list[int]]

    @property
    def piece_table(self) -> Tensor:
        """The pre-trained embedding of each piece."""
        raise NotImplementedError

    def encode(self, sentences: TokenIds) -> Tensor:
        """`[words, channels]`, followed by filler rows up to a size that suits the matrix products."""
        raise NotImplementedError

    def pieces_of(self, words: Collection[str]) -> list[list[int]]:
        """Each word's pieces: one at least, and few enough that no word fills a transformer."""
        if len(known := self._known_words) >= _MOST_WORDS:
            known = self._known_words = {}
        if new := [word for word in words if word not in known]:
            self.tokenizer.encode_special_tokens = True  # A "[SEP]" in a review is just text.
            # The space makes a byte-level tokenizer see the start of a word.
            spelt = [f" {word[:40]}".encode(errors="replace").decode() for word in [*new, "-"]]
            *found, dash = (one.ids for one in self.tokenizer.encode_batch_fast(spelt, add_special_tokens=False))
            known |= {word: self._kept(word, ids) or dash[:1] or [0] for word, ids in zip(new, found, strict=True)}
        return list(map(known.__getitem__, words))

    def _kept(self, word: str, pieces: list[int]) -> list[int]:
        return pieces[:_MOST_PIECES]

    def tokenize(self, sentences: Sequence[Sequence[str]]) -> TokenIds:
        numbers = dict(zip(dict.fromkeys(chain(*sentences)), count(), strict=False))
        rows, pieces = np.fromiter(map(numbers.__getitem__, chain(*sentences)), np.int64), self.pieces_of(numbers)
        lengths, counts = (np.fromiter(map(len, parts), np.int64) for parts in (sentences, pieces))
        return TokenIds(lengths, rows, np.fromiter(chain(*pieces), np.int64), counts)

    def forward(self, graphs: BatchView) -> Encoded:
        first, sentence = first_of_each(zip(graphs.sentence.tolist(), graphs.texts, strict=True))
        ptr = pointers(graphs.lengths)
        offsets = (graphs.offsets[ptr[graph] : ptr[graph + 1]].tolist() for graph in first)
        words = [[spelling(graphs.texts[g][a:b]) for a, b in spans] for g, spans in zip(first, offsets, strict=True)]
        x = self.encode(self.tokenize(words))
        return Encoded(x, to_device(ranges(pointers(graphs.lengths[first])[sentence], graphs.lengths), x.device))


def _means(table: Tensor, pieces: np.ndarray, counts: np.ndarray) -> Tensor:
    return functional.embedding_bag(
        to_device(pieces, table.device), table, to_device(pointers(counts)[:-1], table.device)
    )


def _source(config: EncoderConfig) -> EncoderConfig:
    return replace(config, encoder=config.encoder.partition(":")[2])


class PieceTransformer(PieceEncoder, TransformerEncoder):
    """``pieces:NAME``. A word's features are those of its first piece."""

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__(vocabulary, _source(config), saved)
        self.tokenizer, self._known_words = self.pairs.tokenizer, {}
        self._opening, *_, self._closing = self.tokenizer.encode("a").ids

    @property
    def piece_table(self) -> Tensor:
        return self.transformer.get_input_embeddings().weight

    def encode(self, sentences: TokenIds) -> Tensor:
        # A sentence that might not fit is read in blocks.
        block = (self.pairs.limit - 2) // _MOST_PIECES
        opens = ranges(np.zeros_like(sentences.lengths), sentences.lengths) % block == 0
        counts, row = sentences.counts[sentences.rows], opens.cumsum() - 1
        starts = pointers(counts)
        bounds = np.append(starts[:-1][opens], starts[-1])
        sizes = np.diff(bounds)
        width = int(sizes.max()) + 2
        first_cells = row * width + 1 + starts[:-1] - bounds[row]

        ids = np.full((len(sizes), width), self.pairs.padding, np.int64)
        ids[:, 0], ids[np.arange(len(sizes)), sizes + 1] = self._opening, self._closing
        spelt = ranges(pointers(sentences.counts)[sentences.rows], counts)
        ids.ravel()[ranges(first_cells, counts)] = sentences.pieces[spelt]
        mask, device = np.arange(width) < sizes[:, None] + 2, self.piece_table.device
        hidden, rows = self._hidden(Pieces(ids, np.zeros_like(ids), mask, *[np.empty(0)] * 4), device)
        return hidden.index_select(0, to_device(np.resize(rows[first_cells], bucket(len(row))), device))


class MultilingualTransformer(PieceTransformer):
    """``pieces-multilingual:NAME``, for a SentencePiece encoder. A one-pass model splits each text by its language."""

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        from transformers.initialization import no_init_weights

        # The table has 250,000 rows. So one that awaits its weights stays unwritten, and a fixed one is float16.
        with no_init_weights() if saved else nullcontext():
            super().__init__(vocabulary, config, saved)
        if config.freeze_pieces:
            table = self.piece_table
            table.data = torch.empty_like(table, dtype=torch.float16) if saved else table.half()

    def _kept(self, word: str, pieces: list[int]) -> list[int]:
        """Alone, a comma gets a piece for the space before it, which it never had in the text."""
        spaced = not word[:1].isalnum() and pieces[:1] == [self.tokenizer.token_to_id("▁")]
        return super()._kept(word, pieces[spaced:])


class PieceGRU(PieceEncoder):
    """``pieces-gru:NAME``. A word is the mean of its pieces in that transformer's table, and in a learned one.

    The first table is cut to its `word_size` principal components; the second is `tag_size` wide.
    """

    settings = {"word_size", "tag_size", "gru_size", "gru_layers", "embedding_dropout", "freeze_pieces"}

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__(vocabulary, config)
        from tokenizers import Tokenizer

        if saved is None:
            source = TransformerEncoder(vocabulary, _source(config))
            tokenizer, table = source.pairs.tokenizer, source.transformer.get_input_embeddings().weight.detach()
            table = table - table.mean(0)
            table = table @ torch.linalg.eigh(table.t() @ table).eigenvectors[:, -config.word_size :]
            table, config.word_size = table / (2 * table.std()), table.size(1)
        else:
            tokenizer = Tokenizer.from_file(str(saved / "tokenizer.json"))
            table = torch.empty(tokenizer.get_vocab_size(), config.word_size)
        self.tokenizer, self._known_words = tokenizer, {}
        self.fixed = nn.Parameter(table, requires_grad=False)
        self.learned = nn.Parameter(torch.zeros(len(table), config.tag_size))
        self.dropout = Dropout(config.embedding_dropout)
        self.gru = BiGRU(config.word_size + config.tag_size, config.gru_size, config.gru_layers, self.dropout.p)
        self.channels = 2 * config.gru_size

    @property
    def piece_table(self) -> Tensor:
        return self.fixed

    def save(self, folder: Path) -> None:
        folder.mkdir()
        self.tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    def use_int8(self) -> None:
        self.gru.use_int8()

    def encode(self, sentences: TokenIds) -> Tensor:
        x = torch.cat([_means(table, sentences.pieces, sentences.counts) for table in (self.fixed, self.learned)], 1)
        rows = sentences.rows
        if self.training:  # Each occurrence of a word gets its own dropout.
            x, rows = self.dropout(x.index_select(0, to_device(rows, x.device))), np.arange(len(rows))
        return self.gru(x, rows, sentences.lengths, self.fixed.size(1), bucket(len(rows)) - len(rows))
