"""`[CLS] sentence [SEP] term [SEP]` for any tokenizer, with the pieces aligned to the parser's words."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aspectgraph.graphs.pretrained import pieces_of_words, tokenise
from aspectgraph.graphs.view import BatchView

if TYPE_CHECKING:
    from tokenizers import Tokenizer


@lru_cache(1)
def _tokenizer_of(content: bytes) -> Tokenizer:
    from tokenizers import Tokenizer

    return Tokenizer.from_buffer(content)


def read_tokenizer(folder: Path) -> Tokenizer:
    """A saved tokenizer. Its readers share one, since a multilingual tokenizer takes two seconds and 300 MB."""
    return _tokenizer_of((folder / "tokenizer.json").read_bytes())


class Pieces(NamedTuple):
    """A padded batch. `words` and `terms` are ranges of positions in the flattened `ids`.

    `summaries` holds the position of each row's [CLS], which BERT puts first and XLNet last.
    """

    ids: np.ndarray
    types: np.ndarray
    mask: np.ndarray
    words: np.ndarray
    terms: np.ndarray
    windowed: np.ndarray
    summaries: np.ndarray


class PairTokenizer:
    """Builds sentence pairs with a `tokenizers.Tokenizer`, whose own pair template it follows.

    Args:
        tokenizer: The tokenizer.
        limit: The most pieces that the encoder reads. A longer text is windowed round the aspect.
        padding: The id that fills a batch.
        step: Lengths are rounded up to a multiple of this, so that few shapes of matrix occur.
    """

    def __init__(self, tokenizer: Tokenizer, limit: int, padding: int, step: int = 4) -> None:
        self.tokenizer, self.limit, self.padding, self.step = tokenizer, limit, padding, step
        tokenizer.no_padding()
        tokenizer.no_truncation()
        probe = tokenizer.encode("a", "b")
        first, second = ([i for i, part in enumerate(probe.sequence_ids) if part == n] for n in (0, 1))
        self._before, self._after = probe.ids[: first[0]], probe.ids[second[-1] + 1 :]
        self._between = probe.ids[first[-1] + 1 : second[0]]
        self._term_type = probe.type_ids[second[0]]

    def __call__(self, graphs: BatchView) -> Pieces:
        texts, aspects, offsets = graphs.texts, graphs.aspects, np.split(graphs.offsets, np.cumsum(graphs.lengths)[:-1])
        terms = [
            text[places[first, 0] : places[last - 1, 1]] if last else ""
            for text, places, (first, last) in zip(texts, offsets, aspects, strict=True)
        ]
        encoded = {text: tokenise(self.tokenizer, text) for text in {*texts, *terms}}
        room = self.limit - len(self._before) - len(self._between) - len(self._after)
        rows, words, term_ranges, windowed, summaries = [], [], [], [], []
        for text, term, places, (first, last) in zip(texts, terms, offsets, aspects, strict=True):
            (ids, spans), term_ids = encoded[text], encoded[term][0]
            windowed.append(len(ids) + len(term_ids) > room)
            term_ids = term_ids[: max(room // 2, room - len(ids))]
            low, high = pieces_of_words(spans, places)
            width = min(len(ids), room - len(term_ids))
            centre = (low[first] + high[last - 1]) // 2 if last else 0
            start = min(max(centre - width // 2, 0), len(ids) - width)
            words.append((np.stack([low, high], axis=1) - start).clip(0, width) + len(self._before))
            sentence = [*self._before, *ids[start : start + width], *self._between]
            summaries.append(summary := 0 if self._before else len(sentence) + len(term_ids) + len(self._after) - 1)
            # With no pieces of its own, as for a NULL target, the term is [CLS].
            term_ranges.append((len(sentence), len(sentence) + len(term_ids)) if term_ids else (summary, summary + 1))
            rows.append((sentence, [*term_ids, *self._after]))

        longest = max(len(sentence) + len(term_ids) for sentence, term_ids in rows)
        length = min(-(-longest // self.step) * self.step, self.limit)
        table = np.full((len(rows), length), self.padding, np.int64)
        types, mask = np.zeros_like(table), np.zeros(table.shape, bool)
        for row, (sentence, term_ids) in enumerate(rows):
            end = len(sentence) + len(term_ids)
            table[row, :end], mask[row, :end] = sentence + term_ids, True
            types[row, len(sentence) : end] = self._term_type
        shift = length * np.arange(len(rows))[:, None]
        flat_words = np.concatenate(words) + np.repeat(shift, graphs.lengths, axis=0)
        return Pieces(
            table, types, mask, flat_words, np.array(term_ranges) + shift, np.array(windowed), summaries + shift[:, 0]
        )
