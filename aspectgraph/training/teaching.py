"""A teacher's probabilities for labelled and unlabelled text, kept on disk chunk by chunk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from aspectgraph.cache import cached_json, entry_for
from aspectgraph.datasets.corpus import parse_of, with_parses
from aspectgraph.datasets.splits import sentence_key
from aspectgraph.environment import cache_root
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Aspect, Example, Parse, Span
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.progress import progress_bar

_CHUNK = 1000


@dataclass(frozen=True)
class Teacher:
    """All that distillation needs of a teacher.

    Attributes:
        labels: Its labels, in the order of its probabilities.
        identity: Changes whenever its answers would.
        ask: The probabilities of each learnable aspect of these parsed examples.
        find: The spans of the aspects in each sentence.
    """

    labels: list[str]
    identity: object
    ask: Callable[[Sequence[Example]], list[list[float]]]
    find: Callable[[Sequence[Parse]], list[list[Span]]]


def unlabelled(span: Span) -> Aspect:
    """An aspect that awaits the teacher. Its stand-in probabilities make it count as learnable."""
    return Aspect(span, probabilities=(1.0,))


def tagged_sentences(texts: Sequence[str], teacher: Teacher, parser: Parser, held: set[str]) -> list[Example]:
    """The distinct sentences of `texts` in which the tagger finds an aspect, less those whose key is `held`."""
    seen, examples = set(held), []
    folder = cache_root() / "datasets" / "files" / "processed"
    with progress_bar("Finding aspects", len(texts), "reviews") as advance:
        for start in range(0, len(texts), _CHUNK):
            chunk, sentences = texts[start : start + _CHUNK], []
            reviews = with_parses([Example(text) for text in chunk if sentence_key(text) not in held], parser, folder)
            for parse in map(parse_of, reviews):
                for sentence in (parse.cut(*bounds) for bounds in passages_of(parse)):
                    if (key := sentence_key(sentence.text)) not in seen:
                        seen.add(key)
                        sentences.append(sentence)
            for sentence, spans in zip(sentences, teacher.find(sentences), strict=True):
                if spans:
                    examples.append(Example(sentence.text, tuple(map(unlabelled, spans)), sentence))
            advance(len(chunk))
    return examples


def _kept_or_asked(teacher: Teacher, examples: Sequence[Example]) -> list[list[float]]:
    asked = [(e.text, [a.span for a in e.aspects if a.is_learnable]) for e in examples]
    shape = sum(len(spans) for _, spans in asked), len(teacher.labels)
    entry = entry_for(cache_root() / "teachers", [teacher.identity, asked])
    return cached_json(
        entry, partial(teacher.ask, examples), lambda rows: np.array(rows, float).reshape(shape).tolist()
    )


def taught(teacher: Teacher, examples: Sequence[Example], gold_weight: float = 0) -> list[Example]:
    """The examples with the teacher's probabilities, into which a true label is mixed where there is one."""
    result, labels = [], teacher.labels

    def blended(aspect: Aspect, shares: list[float]) -> Aspect:
        weight = gold_weight * aspect.is_graded
        mixed = ((1 - weight) * p + weight * (name == aspect.label) for name, p in zip(labels, shares, strict=True))
        return replace(aspect, probabilities=tuple(mixed))

    with progress_bar("Asking the teacher", len(examples), "sentences") as advance:
        for start in range(0, len(examples), _CHUNK):
            chunk = examples[start : start + _CHUNK]
            answers = iter(_kept_or_asked(teacher, chunk))
            for example in chunk:
                aspects = tuple(blended(a, next(answers)) if a.is_learnable else a for a in example.aspects)
                result.append(replace(example, aspects=aspects))
            advance(len(chunk))
    return result
