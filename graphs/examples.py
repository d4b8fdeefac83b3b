"""Texts, their parses and their aspects: what readers produce and graphs are built from."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.graphs.trees import check_heads, heads_within

Span = tuple[int, int]

MAX_TEXT = 1_000_000
CONFLICT = "conflict"


def excerpt(text: object, limit: int = 60) -> str:
    """A value as an error message quotes it."""
    text = str(text)
    return repr(text if len(text) <= limit else text[: limit - 1] + "…")


def check_text(text: str) -> None:
    if not isinstance(text, str):
        raise InputError(f"A text must be a string, but this is {type(text).__name__}: {excerpt(text)}.")
    if len(text) > MAX_TEXT:
        raise InputError(f"The text has {len(text):,} characters; the limit is {MAX_TEXT:,}. Split it.")


def check_span(text: str, span: Sequence[int]) -> Span:
    if not hasattr(span, "__len__") or len(span) != 2 or not all(isinstance(n, Integral) for n in span):
        raise InputError(f"{excerpt(span)} is not a span. Give two whole numbers, (start, end).")
    start, end = int(span[0]), int(span[1])
    if not 0 <= start < end <= len(text):
        raise InputError(
            f"The span ({start}, {end}) is empty or lies outside the text, which has {len(text)} characters. "
            "Offsets count characters from 0, and the end is exclusive."
        )
    if text[start:end].isspace():
        raise InputError(f"The span ({start}, {end}) holds only whitespace. Give the offsets of a word.")
    return start, end


def check_cover(span: Span, first: int, last: int) -> None:
    """Raise unless `span` touches some words, which run from `first` up to `last`."""
    if first >= last:
        raise InputError(
            f"The span {span} touches no word of the parse. Give the offsets of a word; "
            "markup, links and quoted replies are not read."
        )


class Parse:
    """A dependency parse, with each word's place in the text.

    Args:
        words: The tokens.
        heads: Each word's head, counted from 0; -1 for a root. There may be several roots.
        relations: The label of the edge from each word's head.
        tags: Part-of-speech tags, if known.
        text: The text that the words came from. The default joins them with spaces.
        starts: The offset of each word. By default the words are looked up in `text`, in order.
        ends: The offset after each word, if that is not its start plus its length.
        lemmas: The dictionary form of each word, if known.
    """

    __slots__ = ("ends", "heads", "lemmas", "relations", "starts", "tags", "text", "words")

    def __init__(
        self,
        words: Sequence[str],
        heads: Sequence[int],
        relations: Sequence[str],
        tags: Sequence[str] | None = None,
        text: str | None = None,
        starts: Sequence[int] | None = None,
        ends: Sequence[int] | None = None,
        lemmas: Sequence[str] | None = None,
    ) -> None:
        self.words, self.heads, self.relations = list(words), list(heads), list(relations)
        self.tags = [""] * len(words) if tags is None else list(tags)
        self.lemmas = None if lemmas is None else list(lemmas)
        self.text = " ".join(words) if text is None else text
        self.starts = self._locate() if starts is None else list(starts)
        if ends is None:
            ends = [start + len(word) for start, word in zip(self.starts, words, strict=False)]
        self.ends = list(ends)
        for name in ("heads", "relations", "tags", "starts", "ends"):
            if (count := len(getattr(self, name))) != len(words):
                raise InputError(f"The parse has {len(words)} words but {count} {name}. Give one per word.")
        check_heads(self.heads)

    def _locate(self) -> list[int]:
        starts, position = [], 0
        for word in self.words:
            if (start := self.text.find(word, position)) < 0:
                raise InputError(
                    f"The word {excerpt(word)} is not in the text after offset {position}. "
                    "Give the text that was parsed, or leave it out."
                )
            starts.append(start)
            position = start + len(word)
        return starts

    def __len__(self) -> int:
        return len(self.words)

    def __repr__(self) -> str:
        return f"Parse({excerpt(self.text)}, words={len(self)})"

    def cover(self, span: Span) -> Span:
        """The range of words that the characters in `span` touch."""
        first, last = bisect_right(self.ends, span[0]), bisect_left(self.starts, span[1])
        check_cover(span, first, last)
        return first, last

    def cut(self, first: int, last: int) -> Parse:
        """The words from `first` up to `last` as a text of their own. A word that loses its head is a root."""
        if first == 0 and last == len(self):
            return self
        shift, part = self.starts[first], slice(first, last)
        return Parse(
            self.words[part],
            heads_within(self.heads[part], first),
            self.relations[part],
            self.tags[part],
            self.text[shift : self.ends[last - 1]],
            [start - shift for start in self.starts[part]],
            [end - shift for end in self.ends[part]],
            self.lemmas and self.lemmas[part],
        )


class Opinion(NamedTuple):
    """One opinion on an aspect: its words' offsets if the text has any, and its own label and category if known."""

    span: Span | None
    label: str | None = None
    category: str | None = None


@dataclass(frozen=True, slots=True)
class Aspect:
    """What an opinion is about.

    Attributes:
        span: Its offsets in the text; `None` for a NULL target, which the text doesn't name.
        label: Its sentiment, if known.
        group: Shared by the variants of one test case, as in ARTS.
        probabilities: A teacher's distribution over the labels, for distillation.
        opinions: What is said of it, where the data marks that. They may disagree.
    """

    span: Span | None
    label: str | None = None
    group: str | None = None
    probabilities: tuple[float, ...] | None = None
    opinions: tuple[Opinion, ...] = ()

    @property
    def is_graded(self) -> bool:
        """Whether it has a label that a model can learn or be scored on."""
        return self.label is not None and self.label != CONFLICT

    @property
    def is_learnable(self) -> bool:
        return self.is_graded or self.probabilities is not None


@dataclass(frozen=True, slots=True)
class Example:
    """A text with its aspects, of which there may be none, and its parse if one is known."""

    text: str
    aspects: tuple[Aspect, ...] = ()
    parse: Parse | None = None
