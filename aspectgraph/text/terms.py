"""Finding terms in a text, at a cost that doesn't grow with their number."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from aspectgraph.text.inflections import stem, verb_forms
from aspectgraph.text.preparation import prepare

if TYPE_CHECKING:
    from aspectgraph.graphs.examples import Parse, Span

# Scripts that put no spaces between words, where any character may end one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_UNIT = re.compile(rf"(?:[^\W_{_UNSPACED}]+|[\u0300-\u036f])+|\S[\u3099\u309a]?")


def _folded(unit: str) -> str:
    return unit.lower() if unit.isascii() else unicodedata.normalize("NFC", unit.casefold())


def _units(text: str) -> tuple[list[str], list[int], list[int]]:
    """The words and the marks of the prepared text, in one case, with their offsets in the text as given."""
    prepared = prepare(text)
    found = list(_UNIT.finditer(prepared.text))
    starts, ends = [m.start() for m in found], [m.end() for m in found]
    if prepared.moves:
        starts, ends = (offsets.tolist() for offsets in prepared.given(starts, ends))
    return [_folded(m[0]) for m in found], starts, ends


def _lemmas(parse: Parse | None) -> dict[Span, str]:
    if parse is None or parse.lemmas is None:
        return {}
    return dict(zip(zip(parse.starts, parse.ends, strict=True), map(_folded, parse.lemmas), strict=True))


class Terms:
    """Terms to find as whole words, whatever their case, spacing and spelling.

    Args:
        terms: The terms, which are known by their number.
        plurals: Let an English word match its plural or singular, by rule.
        verb_endings: Let it match its -ed and -ing forms too.
        parses: A parse of each term. Its words then match any word that has the same lemma.
    """

    def __init__(
        self, terms: Iterable[str], *, plurals: bool = False, verb_endings: bool = False, parses: Sequence[Parse] = ()
    ) -> None:
        self._plurals = plurals
        self._forms: list[list[tuple[str, ...]]] = []
        self._by_first_word: dict[str, list[int]] = {}
        for number, term in enumerate(terms):
            forms = self._forms_in(*_units(term), parses[number] if parses else None)
            if verb_endings:
                forms = [(*word, *verb_forms(word[0])) for word in forms]
            self._forms.append(forms)
            for form in set(forms[0]) if forms else ():
                self._by_first_word.setdefault(form, []).append(number)

    def _forms_in(
        self, words: list[str], starts: list[int], ends: list[int], parse: Parse | None
    ) -> list[tuple[str, ...]]:
        forms: list[tuple[str, ...]] = [(word, stem(word)) for word in words] if self._plurals else list(zip(words))
        if lemmas := _lemmas(parse):
            spans = zip(starts, ends, strict=True)
            forms = [(*word, lemmas.get(span, word[0])) for word, span in zip(forms, spans, strict=True)]
        return forms

    def _matches(self, words: list[tuple[str, ...]]) -> Iterator[tuple[int, int, int]]:
        for first, word in enumerate(words):
            for form in word:
                for number in self._by_first_word.get(form, ()):
                    wanted = self._forms[number]
                    here = words[first : first + len(wanted)]
                    if len(here) == len(wanted) and all(set(a) & set(b) for a, b in zip(here, wanted, strict=True)):
                        yield number, first, first + len(wanted) - 1

    def find(self, text: str, parse: Parse | None = None, *, as_written: bool = False) -> dict[int, list[Span]]:
        """The occurrences of each term that has any. A `parse` adds its lemmas; `as_written` allows no other form."""
        words, starts, ends = _units(text)
        found: dict[int, list[Span]] = {}
        for number, first, last in self._matches(self._forms_in(words, starts, ends, parse)):
            if as_written and words[first : last + 1] != [forms[0] for forms in self._forms[number]]:
                continue
            spans = found.setdefault(number, [])
            if not spans or spans[-1][1] <= starts[first]:
                spans.append((starts[first], ends[last]))
        return found


def find_term(text: str, term: str) -> list[Span]:
    """Each occurrence of one term."""
    return Terms([term]).find(text).get(0, [])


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
