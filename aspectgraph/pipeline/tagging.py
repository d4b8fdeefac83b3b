"""Finding aspects with a tagger."""

from collections.abc import Sequence

from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.models.running import evaluating
from aspectgraph.models.tagger import AspectTagger

_TAGGER_BATCH = 256


def find_aspects(tagger: AspectTagger, parses: Sequence[Parse]) -> list[list[Span]]:
    """The character spans of the aspect terms in each parse, found sentence by sentence."""
    passages = [
        (i, first, parse.cut(first, last)) for i, parse in enumerate(parses) for first, last in passages_of(parse)
    ]
    passages.sort(key=lambda passage: len(passage[2]))
    spans: list[list[Span]] = [[] for _ in parses]
    with evaluating(tagger):
        for start in range(0, len(passages), _TAGGER_BATCH):
            batch = passages[start : start + _TAGGER_BATCH]
            for (i, first, _), terms in zip(batch, tagger.find([part for _, _, part in batch]), strict=True):
                spans[i] += [(parses[i].starts[first + a], parses[i].ends[first + b - 1]) for a, b in terms]
    return [sorted(found) for found in spans]
