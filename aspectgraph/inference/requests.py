"""From a text and the aspects asked for, to a parse and spans."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse, Span, check_span, check_text, excerpt
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.parsers.splitting import Words, split
from aspectgraph.graphs.terms import Terms
from aspectgraph.inference.predictions import Prediction
from aspectgraph.pipeline.reading import OwnParser

Aspects = Iterable[str | Span | None] | Mapping[str, Sequence[str]] | str | None
TopicSeeds = Mapping[str, Sequence[str]]
Result = list[Prediction] | InputError
OK = "ok"
BAD_ROW = "bad row"
OTHER_LANGUAGE = "other language"
TARGETS = ("mentions", "opinions", "both")


def check_targets(targets: str) -> None:
    if targets not in TARGETS:
        raise InputError(f"{excerpt(targets)} is no kind of target. Give `targets=` one of: {', '.join(TARGETS)}.")


class AspectQuery:
    """Terms, spans and NULL targets to judge. Texts that ask for the same share one, and so one index of its terms."""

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

    def locate(self, text: str, parse: Parse | None = None) -> dict[Span | None, str | None]:
        """Each occurrence, in the order asked for, with its group. Within a group, the longest of overlaps wins."""
        located = self.spans_in(text)
        if self.index is not None:
            located |= {self._term_numbers[term]: spans for term, spans in self.index.find(text, parse).items()}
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


def query_of(aspects: Aspects | AspectQuery) -> AspectQuery | None:
    return aspects if aspects is None or isinstance(aspects, AspectQuery) else AspectQuery(aspects)


@dataclass(slots=True)
class Request:
    """One text on its way through the model.

    Attributes:
        asks: `None` when the model is to find the aspects.
        found: The spans to judge, each with its group of synonyms.
        implicit: Whether to add the opinions that name no aspect.
        targets: What the model is to find: one of `TARGETS`.
        topics: Names with their seed words, under which to group the aspects.
        checks_language: Whether a text in another language is left unjudged.
        other_language: That language, once it has been seen.
        words: In place of `parse`, for a model that parses as it judges.
    """

    text: str
    asks: AspectQuery | None
    parse: Parse | None = None
    found: dict[Span | None, str | None] | None = None
    error: InputError | None = None
    implicit: bool = False
    targets: str = "both"
    topics: TopicSeeds | None = None
    checks_language: bool = False
    other_language: str | None = None
    words: Words | None = None


def request_for(text: str, aspects: Aspects | AspectQuery, *, implicit: bool = False, targets: str = "both") -> Request:
    """A request, or one that carries the reason why there can be none."""
    try:
        check_text(text)
        if asks := query_of(aspects):
            asks.spans_in(text)
        return Request(text, asks, implicit=implicit, targets=targets)
    except InputError as error:
        return Request("", None, error=error)


def status_of(request: Request, result: Result) -> str:
    if isinstance(result, InputError):
        return f"{BAD_ROW}: {result}"
    if result:
        return OK
    if request.other_language:
        return OTHER_LANGUAGE
    if not request.text.strip():
        return "empty text"
    return "no aspect found" if request.asks is None else "aspect not in text" if request.asks else "no aspect given"


def index_terms(requests: Iterable[Request], *, english_endings: bool, lemmatiser: Parser | None) -> None:
    """Make the terms that were asked for ready to be found, with their inflections or without."""
    new = {r.asks for r in requests if r.asks and r.asks.terms and r.asks.index is None}
    terms = [term for asks in new for term in asks.terms]
    parses = dict(zip(terms, lemmatiser(terms, lemmas=True), strict=True)) if lemmatiser else {}
    for asks in new:
        parsed = [parses[term] for term in asks.terms] if parses else []
        asks.index = Terms(asks.terms, english_endings=english_endings, parses=parsed)


def parse_requests(requests: Sequence[Request], parser: Parser, *, inflections: bool, lemmas: bool) -> None:
    """Parse the texts and locate what was asked for. A text that holds none of it is not parsed."""
    live = [request for request in requests if request.text.strip() and not request.other_language]
    for request in () if inflections else live:
        if request.asks is not None:
            request.found = request.asks.locate(request.text)
    pending = [request for request in live if request.parse is None and (request.found != {} or request.implicit)]
    texts = [request.text for request in pending]
    if isinstance(parser, OwnParser):
        for request, words in zip(pending, split(texts), strict=True):
            request.words = words
    else:
        for request, parse in zip(pending, parser(texts, lemmas=lemmas or inflections), strict=True):
            request.parse = parse
    for request in live if inflections else ():
        if request.asks is not None:
            request.found = request.asks.locate(request.text, request.parse)
