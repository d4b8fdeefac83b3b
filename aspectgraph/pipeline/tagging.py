"""Finding targets among a parser's words, with a tagger or with a one-pass model's heads."""

from collections.abc import Sequence

from aspectgraph.graphs.contexts import Context, passages_of
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.models.inference import evaluating
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.pipeline.reading import NULL, Sentence, read

Finder = AspectTagger | OnePass
_TAGGER_BATCH = 256


def _tag(tagger: AspectTagger, passages: Sequence[tuple[Parse, Sentence]]) -> None:
    ordered = sorted((pair for pair in passages if pair[1].convention), key=lambda pair: len(pair[0]))
    with evaluating(tagger):
        for start in range(0, len(ordered), _TAGGER_BATCH):
            parts, sentences = zip(*ordered[start : start + _TAGGER_BATCH], strict=True)
            for sentence, terms in zip(sentences, tagger.find(parts), strict=True):
                sentence.targets = terms


def find_targets(
    finder: Finder, asked: Sequence[tuple[Parse, str | None, bool]]
) -> list[tuple[list[Span], list[Context]]]:
    """The character spans of each parse's terms, and the sentences with an opinion that names no aspect.

    With each parse come the kind of term to find, if any, and whether to look for such opinions.
    """
    texts = [
        [(a, parse.cut(a, b), Sentence(parse.words[a:b], [], kind, implicit)) for a, b in passages_of(parse)]
        for parse, kind, implicit in asked
    ]
    passages = [(part, sentence) for text in texts for _, part, sentence in text]
    if isinstance(finder, OnePass):
        read(finder, [sentence for _, sentence in passages], walk=False)
    else:
        _tag(finder, passages)
    return [
        (
            [(parse.starts[first + a], parse.ends[first + b - 1]) for first, _, s in text for a, b in s.targets if b],
            [
                Context(part, NULL, parse.starts[first] * (part is not parse))
                for first, part, s in text
                if NULL in s.targets
            ],
        )
        for (parse, _, _), text in zip(asked, texts, strict=True)
    ]


def find_aspects(finder: Finder, parses: Sequence[Parse], kind: str = "both") -> list[list[Span]]:
    return [spans for spans, _ in find_targets(finder, [(parse, kind, False) for parse in parses])]
