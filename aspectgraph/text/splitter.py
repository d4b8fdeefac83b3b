"""Words and sentences by rule, with no pipeline to download."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import chain, compress, count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aspectgraph.text.other_languages import words_of
from aspectgraph.text.preparation import prepare

if TYPE_CHECKING:
    from spacy.tokenizer import Tokenizer

_MOST_RUNS = 100_000
_MOST_STRINGS = 50_000
_STOPS = ".!?…。！？؟"
# Most runs are a word, perhaps with one mark after it. spaCy would take ten times as long to say so.
_PLAIN_RUN = re.compile(r"([A-Za-z]+)([,!?]|(?<=[a-z])\.)?")
_GOES_ON = f"{_STOPS},;:،"
_CLOSERS = frozenset(")]}”’»")
# spaCy keeps the full stop of "Mr." or "e.g." in the word, but splits it from these abbreviations.
_ABBREVIATIONS = frozenset(
    "approx appt apt ave dept esp etc ft hr hrs incl lb lbs max min mins oz pkg sq tbsp tsp".split()  # noqa: SIM905
)


class _Runs(dict[str, tuple[str, ...]]):
    """The words in each run of text between spaces. spaCy's own cache passes over many, and fills up for good."""

    tokenizer: Tokenizer | None = None

    def __missing__(self, run: str) -> tuple[str, ...]:
        tokenizer = self.tokenizer
        if tokenizer is None or len(tokenizer.vocab.strings) > _MOST_STRINGS:
            from spacy.lang.en import English

            tokenizer = self.tokenizer = English().tokenizer
            tokenizer.vocab.lex_attr_getters = {}  # Working out a new word's shape and the like is most of the cost.
        if len(self) >= _MOST_RUNS:
            self.clear()
        plain = _PLAIN_RUN.fullmatch(run)
        if plain and run not in tokenizer.rules and plain[1] not in tokenizer.rules:
            words = self[run] = plain.groups() if plain[2] else (run,)
        else:
            words = self[run] = tuple(word.text for word in tokenizer(run))
        return words


_RUNS = _Runs()


def _sentence_starts(words: list[str], starts: list[int], stops: list[int], firsts: set[int], ptr: list[int]) -> None:
    """Add to `firsts` the word after each of the `stops` that ends a sentence. `ptr` has where each text starts."""
    for stop in stops:
        text = bisect_right(ptr, stop)
        first, end = stop + 1, ptr[text]
        while first < end and (
            words[first] in _CLOSERS or (words[first] in "\"'" and starts[first] == starts[first - 1] + 1)
        ):
            first += 1
        if first == end or words[first][0] in _GOES_ON or stop == ptr[text - 1]:
            continue
        before = words[stop - 1]
        unsure = first > stop + 1 or words[stop].startswith(("..", "…")) or before.lower() in _ABBREVIATIONS
        numbers = before.isdigit() and (stop - 1 in firsts or words[first].isdigit())
        if not numbers and (not unsure or words[first][0].isupper()):
            firsts.add(first)


class Words(NamedTuple):
    """The words of several texts, laid end to end.

    Attributes:
        words: Their spellings, as `prepare` leaves them.
        starts: Each word's offset in its text.
        ends: The offset after it.
        text_ptr: `[texts + 1]`, where each text's words start.
        sentence_ptr: `[sentences + 1]`, where each sentence's words start.
    """

    words: list[str]
    starts: np.ndarray
    ends: np.ndarray
    text_ptr: np.ndarray
    sentence_ptr: np.ndarray

    def sentence_bounds(self, text: int) -> np.ndarray:
        """The first word of each sentence of one text, and then the word after its last."""
        low, high = self.sentence_ptr.searchsorted(self.text_ptr[text : text + 2])
        return self.sentence_ptr[low : high + 1]


def split(texts: Sequence[str], languages: Sequence[str] = ()) -> Words:
    """The words and the sentences of the prepared texts, which are English unless `languages` has a code for each.

    English words are those that spaCy's pipelines find. A line that ends a sentence gains a full stop, which spans the
    line break.
    """
    languages = languages or ["en"] * len(texts)
    prepared = list(map(prepare, texts, languages))
    # The offsets are those in all the texts as one string. An empty text is an empty run, which has no words.
    runs: list[Sequence[str]] = []
    for one, language in zip(prepared, languages, strict=True):
        runs += map(_RUNS.__getitem__ if language == "en" else words_of, one.text.split(" "))
    words = list(chain.from_iterable(runs))
    lengths = np.fromiter(map(len, words), int, len(words))
    spaces_before = np.arange(len(runs)).repeat(np.fromiter(map(len, runs), int, len(runs)))
    ends = lengths.cumsum() + spaces_before
    starts, shifts = ends - lengths, np.cumsum([0, *(len(one.text) + 1 for one in prepared)])
    text_ptr = starts.searchsorted(shifts)

    ptr = text_ptr.tolist()
    breaks = [shift + offset for one, shift in zip(prepared, shifts.tolist(), strict=False) for offset in one.breaks]
    firsts, stops = (
        {*ptr, *starts.searchsorted(breaks).tolist()},
        {word for word in set(words) if not word.strip(_STOPS)},
    )
    _sentence_starts(words, starts.tolist(), list(compress(count(), map(stops.__contains__, words))), firsts, ptr)

    shift_of_word = shifts[:-1].repeat(np.diff(text_ptr))
    starts, ends = starts - shift_of_word, ends - shift_of_word
    for one, first, last in zip(prepared, ptr, ptr[1:], strict=False):
        if one.moves:
            starts[first:last], ends[first:last] = one.given(starts[first:last], ends[first:last])
    return Words(words, starts, ends, text_ptr, np.array(sorted(firsts)))
