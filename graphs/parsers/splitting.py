"""English words and sentences by rule, with no pipeline to download."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from aspectgraph.graphs.examples import check_text
from aspectgraph.graphs.parsers.preparing import prepare

if TYPE_CHECKING:
    from spacy.tokenizer import Tokenizer

_MOST_RUNS = 100_000
_MOST_STRINGS = 50_000
_STOPS = ".!?…。！？"
_CLOSERS = frozenset(")]}”’»")
# spaCy keeps the stop of "Mr." or "e.g." in the word. These it parts from theirs.
_ABBREVIATIONS = frozenset(
    "approx appt apt ave dept esp etc ft hr hrs incl lb lbs max min mins oz pkg sq tbsp tsp".split()  # noqa: SIM905
)


class Words(NamedTuple):
    """The words of one text.

    Attributes:
        words: Their prepared spellings. A line that ends a sentence gains a stop, which spans the line break.
        starts: The offset of each in the text as given.
        ends: The offset after each.
        sentences: The number of each sentence's first word; empty only if there are no words.
    """

    words: list[str]
    starts: list[int]
    ends: list[int]
    sentences: list[int]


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
        whole = run.isascii() and run.isalpha() and run not in tokenizer.rules
        words = self[run] = (run,) if whole else tuple(word.text for word in tokenizer(run))
        return words


_RUNS = _Runs()


def _sentences(words: list[str], starts: list[int], breaks: list[int]) -> list[int]:
    firsts = {0, *(bisect_left(starts, offset) for offset in breaks)}
    for stop in [i for i, word in enumerate(words[:-1]) if word[0] in _STOPS and not word.strip(_STOPS)]:
        first = stop + 1
        while first < len(words) and (
            words[first] in _CLOSERS or (words[first] in "\"'" and starts[first] == starts[first - 1] + 1)
        ):
            first += 1
        if first == len(words) or words[first][0] in f"{_STOPS},;:" or stop == 0:
            continue
        before = words[stop - 1]
        unsure = first > stop + 1 or words[stop].startswith(("..", "…")) or before.lower() in _ABBREVIATIONS
        numbers = before.isdigit() and (stop - 1 in firsts or words[first].isdigit())
        if not numbers and (not unsure or words[first][0].isupper()):
            firsts.add(first)
    return sorted(firsts)


def _split(text: str) -> Words:
    check_text(text)
    prepared = prepare(text)
    if not prepared.text:
        return Words([], [], [], [])
    words, starts, ends, position = [], [], [], 0
    for run in prepared.text.split(" "):
        for word in _RUNS[run]:
            words.append(word)
            starts.append(position)
            position += len(word)
            ends.append(position)
        position += 1
    return Words(words, *prepared.given(starts, ends), _sentences(words, starts, prepared.breaks))


def split(texts: Iterable[str]) -> list[Words]:
    """The words that spaCy's English pipelines find in each text, once it is prepared, and its sentences."""
    return [_split(text) for text in texts]
