"""What the formats that mark opinion words share."""

import re
from collections.abc import Iterable
from itertools import pairwise

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import CONFLICT, Aspect, Opinion, Span
from aspectgraph.text.terms import find_term


def merged(annotations: Iterable[tuple[Span | None, Opinion]]) -> tuple[Aspect, ...]:
    """One aspect per target, with all its opinions. It is a conflict if they disagree; all NULLs are one target."""
    targets: dict[Span | None, list[Opinion]] = {}
    for target, opinion in annotations:
        targets.setdefault(target, []).append(opinion)
    return tuple(
        Aspect(span, said[0].label if len({o.label for o in said}) == 1 else CONFLICT, opinions=tuple(said))
        for span, said in targets.items()
    )


def word_spans(text: str) -> list[Span]:
    return [match.span() for match in re.finditer(r"\S+", text)]


def between(words: list[Span], first: int, last: int) -> Span | None:
    """The offsets from one word to another, both included. A first word of -1 means none."""
    if first == -1:
        return None
    if not 0 <= first <= last < len(words):
        raise InputError(f"The words {first} to {last} lie outside the {len(words)} of the text. Correct them.")
    return words[first][0], words[last][1]


def whole_words(text: str, span: Span) -> Span:
    """A span that was marked a letter short, widened to the words that it touches."""
    start, end = span
    while start > 0 and text[start - 1 : start + 1].isalpha():
        start -= 1
    while end < len(text) and text[end - 1 : end + 1].isalpha():
        end += 1
    return start, end


def occurrences(text: str, phrase: str) -> list[Span]:
    """Where a quoted phrase stands: as written if it can be, else in another case, else tokenised otherwise."""
    found = find_term(text, phrase)
    if found or len(letters := "".join(phrase.split())) < 2:
        return [span for span in found if text[slice(*span)] == phrase] or found
    loose = re.finditer(r"\s*".join(map(re.escape, letters)), text, re.IGNORECASE)
    return [whole_words(text, match.span()) for match in loose]


def nearest(targets: list[Span], phrases: list[Span]) -> tuple[Span | None, Span | None]:
    """The occurrences of a target and of an opinion that lie closest together. Either list may be empty."""
    if not targets or not phrases:
        return next(iter(targets), None), next(iter(phrases), None)
    # In the order of the text, the closest pair of different kinds are neighbours.
    places = sorted([(span, False) for span in targets] + [(span, True) for span in phrases])
    pairs = [(a, b) for a, b in pairwise(places) if a[1] != b[1]]
    (left, is_phrase), (right, _) = min(pairs, key=lambda pair: pair[1][0][0] - pair[0][0][1])
    return (right, left) if is_phrase else (left, right)
