"""What is asked of a model: texts, the aspects to classify in them, and the options of a job."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse, Span, check_span, check_text, excerpt
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.samplers import runs_of
from aspectgraph.text.terms import Terms

Aspects = Iterable[str | Span | None] | Mapping[str, Sequence[str]] | str | None
TopicSeeds = Mapping[str, Sequence[str]]
CHUNK_TEXTS, CHUNK_CHARACTERS = 500, 60_000
TARGETS = ("mentions", "opinions", "both")


def check_targets(targets: str) -> None:
    if targets not in TARGETS:
        raise InputError(f"{excerpt(targets)} is no kind of target. Give `targets=` one of: {', '.join(TARGETS)}.")


class AskedAspects:
    """Terms, spans and NULL targets to classify. Texts that ask for the same share one, with its index of terms."""

    def __init__(self, aspects: Aspects) -> None:
        if isinstance(aspects, Mapping):
            named = ((name, [terms] if isinstance(terms, str) else terms) for name, terms in aspects.items())
            asked = [(term, name) for name, terms in named for term in (name, *terms)]
        elif isinstance(aspects, Iterable):
            items = [aspects] if isinstance(aspects, str) else list(aspects)
            is_span = len(items) == 2 and all(isinstance(item, Integral) for item in items)
            asked = [(item, None) for item in ([items] if is_span else items)]
        else:
            raise InputError(f"{excerpt(aspects)} is not a list of aspects. Give terms, or (start, end) pairs.")
        self._groups: list[str | None] = [group for _, group in asked]
        self._spans = {number: ask for number, (ask, _) in enumerate(asked) if not isinstance(ask, str)}
        self._term_numbers = [number for number, (ask, _) in enumerate(asked) if isinstance(ask, str)]
        self.terms = [ask for ask, _ in asked if isinstance(ask, str)]
        self.index: Terms | None = None

    def __len__(self) -> int:
        return len(self._groups)

    def spans_in(self, text: str) -> dict[int, Sequence[Span | None]]:
        return {number: [None if span is None else check_span(text, span)] for number, span in self._spans.items()}

    def locate(
        self, text: str, parse: Parse | None = None, *, as_written: bool = False
    ) -> dict[Span | None, str | None]:
        """Each occurrence, in the order asked for, with its group. Within a group, the longest of overlaps wins."""
        located = self.spans_in(text)
        if self.index is not None:
            terms = self.index.find(text, parse, as_written=as_written)
            located |= {self._term_numbers[term]: spans for term, spans in terms.items()}
        found: dict[Span | None, str | None] = {}
        for number in sorted(located):
            for span in located[number]:
                found.setdefault(span, self._groups[number])
        reached: dict[str | None, int] = {}
        for start, end in sorted((span for span in found if span and found[span]), key=lambda s: (s[0], -s[1])):
            if start < reached.get(group := found[start, end], 0):
                del found[start, end]
            else:
                reached[group] = end
        return found


def asked_aspects(aspects: Aspects | AskedAspects) -> AskedAspects | None:
    return aspects if aspects is None or isinstance(aspects, AskedAspects) else AskedAspects(aspects)


@dataclass(frozen=True)
class Query:
    """What to do with every text of a job. The first three are as in `Analyzer.predict`.

    Attributes:
        pictures: Whether each prediction keeps its syntax graph, for drawing.
    """

    inflections: bool | None = None
    implicit: bool = False
    targets: str = "both"
    pictures: bool = False

    def __post_init__(self) -> None:
        check_targets(self.targets)


class Request(NamedTuple):
    """One text, with the aspects to classify in it or `None` to find them.

    Attributes:
        parse: A ready parse, in place of the parser's. A one-pass model that has no other parser makes its own.
        error: Why there can be no prediction.
        verdict: The label that a heading outside the text, such as its column's name, gives to bare items.
    """

    text: str
    aspects: AskedAspects | None = None
    parse: Parse | None = None
    error: InputError | None = None
    verdict: str | None = None


def request_for(text: str, aspects: Aspects | AskedAspects, verdict: str | None = None) -> Request:
    """A request, or one that carries the reason why there can be none."""
    try:
        check_text(text)
        if asked := asked_aspects(aspects):
            asked.spans_in(text)
        return Request(text, asked, verdict=verdict)
    except InputError as error:
        return Request("", error=error)


def in_lists(requests: Iterable[Request]) -> Iterator[list[Request]]:
    """The requests in lists of about a second's work, whether the texts are short or long."""
    return runs_of(requests, lambda request: len(request.text), CHUNK_TEXTS, CHUNK_CHARACTERS)


def index_terms(
    requests: Iterable[Request], inflections: bool | None, english: bool, lemmatiser: AnyParser | None
) -> None:
    """Make the terms that were asked for ready to be found. `inflections` is as in `Analyzer.predict`."""
    new = {r.aspects for r in requests if r.aspects and r.aspects.terms and r.aspects.index is None}
    terms = [term for asked in new for term in asked.terms]
    parses = dict(zip(terms, lemmatiser(terms, lemmas=True), strict=True)) if lemmatiser else {}
    plurals, verb_endings = english and inflections is not False, english and bool(inflections)
    for asked in new:
        parsed = [parses[term] for term in asked.terms] if parses else []
        asked.index = Terms(asked.terms, plurals=plurals, verb_endings=verb_endings, parses=parsed)
