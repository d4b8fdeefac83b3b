"""From a text and the aspects asked for, to a parse and spans."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse, Span, check_span, check_text, excerpt
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.terms import find_inflected, find_term

# A term, a span or `None` for a NULL target, with the name of its group of synonyms.
Ask = tuple[str | Span | None, str | None]
Aspects = Iterable[str | Span | None] | Mapping[str, Sequence[str]] | str | None


@dataclass(slots=True)
class Request:
    """One text on its way through the model. `asks` is `None` when the tagger is to find the aspects."""

    text: str
    asks: list[Ask] | None
    parse: Parse | None = None
    found: dict[Span | None, str | None] | None = None
    error: InputError | None = None


def _asks(text: str, aspects: Any) -> list[Ask] | None:
    if aspects is None:
        return None
    if isinstance(aspects, Mapping):
        named = ((name, [terms] if isinstance(terms, str) else terms) for name, terms in aspects.items())
        return [(term, name) for name, terms in named for term in (name, *terms)]
    if isinstance(aspects, str):
        aspects = [aspects]
    if not isinstance(aspects, Iterable):
        raise InputError(f"{excerpt(aspects)} is not a list of aspects. Give terms, or (start, end) pairs.")
    items = list(aspects)
    if len(items) == 2 and all(isinstance(item, Integral) for item in items):
        items = [items]
    return [(item if item is None or isinstance(item, str) else check_span(text, item), None) for item in items]


def request_for(text: Any, aspects: Aspects) -> Request:
    try:
        check_text(text)
        return Request(text, _asks(text, aspects))
    except InputError as error:
        return Request("", [], error=error)


def _locate(request: Request, terms: Mapping[str, Parse]) -> dict[Span | None, str | None]:
    """Occurrences in the order asked for. Within a group of synonyms, the longest of overlapping ones wins."""
    found: dict[Span | None, str | None] = {}
    for ask, group in request.asks or ():
        spans: Sequence[Span | None] = [ask] if not isinstance(ask, str) else find_term(request.text, ask)
        if isinstance(ask, str) and request.parse and terms.get(ask):
            spans = sorted({*find_term(request.text, ask), *find_inflected(request.parse, terms[ask])})
        for span in spans:
            found.setdefault(span, group)
    reached: dict[str | None, int] = {}
    for start, end in sorted((span for span in found if span and found[span]), key=lambda s: (s[0], -s[1])):
        if start < reached.get(group := found[start, end], 0):
            del found[start, end]
        else:
            reached[group] = end
    return found


def prepare(requests: list[Request], parser: Parser, *, inflections: bool, lemmas: bool) -> list[Request]:
    """Parse the texts and locate what was asked for. A text that holds none of it is not parsed."""
    live = [request for request in requests if request.text.strip()]
    if not inflections:
        for request in live:
            if request.asks is not None:
                request.found = _locate(request, {})
    pending = [request for request in live if request.parse is None and request.found != {}]
    parses = parser([request.text for request in pending], lemmas=lemmas or inflections)
    for request, parse in zip(pending, parses, strict=True):
        request.parse = parse
    if inflections:
        asked = list({ask: None for request in live for ask, _ in request.asks or () if isinstance(ask, str)})
        terms = dict(zip(asked, parser(asked, lemmas=True), strict=True))
        for request in live:
            if request.asks is not None:
                request.found = _locate(request, terms)
    return requests
