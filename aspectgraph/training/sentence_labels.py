"""What a one-pass model learns from one sentence: from labels, or from a model's own answers."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import NULL
from aspectgraph.graphs.examples import Example, Opinion, Parse, Span
from aspectgraph.graphs.layout import to_device
from aspectgraph.graphs.samplers import plan_batches
from aspectgraph.models.execution import evaluating
from aspectgraph.models.one_pass import CONVENTIONS, OnePass
from aspectgraph.models.tagger import bio_tags


class TargetLabels(NamedTuple):
    """A range of words, a distribution over the labels, and each word's share in the opinion if that is known."""

    words: Span
    label: np.ndarray
    opinion: np.ndarray | None = None


class SentenceLabels(NamedTuple):
    """One sentence, with what each head of the model should say of it.

    Attributes:
        parse: Its words and tree.
        marks: `[words, conventions, 3]`, a distribution over the BIO tags; zeros where unknown.
        implicit: The probability of an opinion that names no aspect; NaN if unknown.
        targets: The targets to classify.
        features: `[words, channels]`, what a teacher's encoder made of each word, if that was kept.
        has_tree: False where no parser has read the sentence, and `parse` gives only its words.
    """

    parse: Parse
    marks: np.ndarray
    implicit: float
    targets: list[TargetLabels]
    features: np.ndarray | None = None
    has_tree: bool = True


def rows_of(sentences: Sequence[SentenceLabels], device: torch.device) -> torch.Tensor:
    """The sentences' targets as `OnePass.walk` takes them."""
    rows = [(number, *target.words) for number, sentence in enumerate(sentences) for target in sentence.targets]
    return to_device(np.array(rows, np.int64).reshape(-1, 3), device)


def _cover(parse: Parse, span: Span | None) -> Span | None:
    with suppress(InputError):  # Markup is no word.
        return span and parse.cover(span)
    return None


def sentence_labels(
    example: Example, bounds: Sequence[Span], labels: Sequence[str], conventions: Sequence[str], *, implicit: bool
) -> Iterator[SentenceLabels]:
    """The labels of each sentence of an example.

    Args:
        example: A parsed text with its aspects.
        bounds: The word ranges of its sentences.
        labels: The model's labels.
        conventions: Those under which the example marks every target.
        implicit: Whether it marks every opinion that names no aspect.
    """
    parse, heads = parse_of(example), [CONVENTIONS.index(name) for name in conventions]
    for first, last in bounds:
        terms: list[Span] = []
        known = np.ones(last - first, bool)
        said: dict[Span, list[tuple[str | None, Span | None]]] = {}
        for aspect in example.aspects:
            term = _cover(parse, aspect.span)
            here = term is not None and first <= term[0] and term[1] <= last
            words = (term[0] - first, term[1] - first) if term and here else NULL
            for opinion in aspect.opinions or [Opinion(None, aspect.label)]:
                phrase = _cover(parse, opinion.span)
                if phrase is None and (here or (aspect.span is None and len(bounds) == 1)):
                    said.setdefault(words, []).append((opinion.label, None))
                elif phrase is None and aspect.span is None:
                    implicit = False  # It is in one of the sentences, but the data doesn't say which.
                elif phrase and first <= phrase[0] < last:
                    # An opinion whose target is in another sentence names none in its own.
                    said.setdefault(words, []).append((opinion.label, (phrase[0] - first, phrase[1] - first)))
            if here and words not in said:
                known[slice(*words)] = False
            elif here:
                terms.append(words)

        targets = []
        for words, opinions in said.items():
            votes = np.array([sum(label == name for label, _ in opinions) for name in labels], np.float32)
            in_opinion = np.zeros(last - first, np.float32)
            for _, phrase in opinions:
                in_opinion[slice(*phrase or NULL)] = 1
            if votes.any():
                targets.append(TargetLabels(words, votes / votes.sum(), in_opinion if in_opinion.any() else None))
        table = np.zeros((last - first, len(CONVENTIONS), 3), np.float32)
        table[:, heads] = (np.eye(3)[bio_tags(last - first, terms)] * known[:, None])[:, None]
        yield SentenceLabels(parse.cut(first, last), table, float(NULL in said) if implicit else math.nan, targets)


def self_labels(
    model: OnePass,
    sentences: Sequence[SentenceLabels],
    batch_size: int = 64,
    least: float = 0.15,
    *,
    features: bool = False,
) -> list[SentenceLabels]:
    """The model's own answers to these sentences, as labels to learn from.

    Their targets are the given ones, in order, then the terms that it finds, and a NULL target if the probability
    of an implicit opinion is above `least`. With `features`, the encoder's are kept too.
    """
    results = list(sentences)
    lengths = np.array([len(sentence.parse) for sentence in sentences])
    with evaluating(model):
        for numbers in plan_batches(lengths, np.arange(len(sentences)), batch_size):
            batch = [sentences[number] for number in numbers]
            outputs = model.encode(model.encoder.tokenize([sentence.parse.words for sentence in batch]))
            device, implicit = outputs.x.device, outputs.implicit.sigmoid().tolist()
            asked = [dict.fromkeys(target.words for target in sentence.targets) for sentence in batch]
            for row, first, last in torch.cat([model.targets(outputs, c) for c in CONVENTIONS]).tolist():
                asked[row][first, last] = None
            for words, probability in zip(asked, implicit, strict=True):
                words |= {NULL: None} if probability > least else {}
            marks = np.split(outputs.marks.softmax(2).cpu().numpy(), lengths[numbers].cumsum())
            rows = np.array([(number, *words) for number, all_ in enumerate(asked) for words in all_], np.int64)
            targets: list[list[TargetLabels]] = [[] for _ in batch]
            if len(rows):
                trace = model.walk(outputs, model.given_trees([one.parse for one in batch]), to_device(rows, device))
                assert trace.weights is not None, "a one-pass model walks"
                weights = np.split(trace.weights.float().cpu().numpy(), lengths[numbers][rows[:, 0]].cumsum())
                labels = trace.logits.float().softmax(1).cpu().numpy()
                for (row, first, last), label, opinion in zip(rows.tolist(), labels, weights, strict=False):
                    targets[row].append(TargetLabels((first, last), label, opinion))
            kept = np.split(outputs.x.half().cpu().numpy(), lengths[numbers].cumsum()) if features else None
            for row, number in enumerate(numbers):
                said = marks[row], implicit[row], targets[row], kept[row] if kept else None
                results[number] = SentenceLabels(batch[row].parse, *said)
    return results
