"""Finding targets among a parser's words, with a tagger or with a one-pass model's heads."""

from collections.abc import Sequence

import numpy as np

from aspectgraph.graphs.contexts import NULL, Context, passages_of
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.sampling import plan_bounded_batches
from aspectgraph.models.inference import evaluating
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.models.tagger import AspectTagger

TargetTagger = AspectTagger | OnePass
_BATCH_SIZE = 128


def find_targets(
    tagger: TargetTagger, parses: Sequence[Parse], convention: str = "both"
) -> tuple[list[list[Span]], list[list[Context]]]:
    """For each parse, the character spans of its terms, and its sentences with an opinion that names no aspect."""
    passages = [
        (number, first, parse.cut(first, last))
        for number, parse in enumerate(parses)
        for first, last in passages_of(parse)
    ]
    found = []
    with evaluating(tagger):
        for batch in plan_bounded_batches(np.array([len(part) for _, _, part in passages], int), _BATCH_SIZE):
            for rows in tagger.find([passages[number][2] for number in batch], convention):
                found += [(batch[row], first, last) for row, first, last in rows.tolist()]
    spans: list[list[Span]] = [[] for _ in parses]
    implicit: list[list[Context]] = [[] for _ in parses]
    for passage, first, last in sorted(found):
        number, shift, part = passages[passage]
        parse = parses[number]
        if last:
            spans[number].append((parse.starts[shift + first], parse.ends[shift + last - 1]))
        else:
            implicit[number].append(Context(part, NULL, 0 if part is parse else parse.starts[shift]))
    return spans, implicit
