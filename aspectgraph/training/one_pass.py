"""The loss of a one-pass model: every head's, and the walk's."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aspectgraph.graphs.layout import to_device
from aspectgraph.models.one_pass.model import OnePass, Reading
from aspectgraph.training.lessons import Lesson, rows_of, trees_of
from aspectgraph.training.loop import Task

# Beside the labels' 1. Few words are in a term, so a mean over words needs more weight.
_WEIGHTS = {"marks": 4.0, "implicit": 0.5, "arcs": 0.5, "relations": 0.2, "tags": 0.1}


def _mean(losses: Tensor, known: Tensor) -> Tensor:
    return (losses * known).sum() / known.sum().clamp_min(1)


def _syntax_loss(model: OnePass, reading: Reading, lessons: Sequence[Lesson]) -> Tensor:
    trees = trees_of(lessons, model.walker.vocabulary, reading.x.device)
    grid, scores, is_root = reading.grid, reading.scores, trees.heads < 0
    heads = torch.where(is_root, grid.place, trees.heads)
    relations = model.heads.relations(scores, heads + grid.ptr[grid.sentence])
    tags = model.walker.vocabulary.tags.ids(tag for lesson in lessons for tag in lesson.parse.tags)
    return (
        _WEIGHTS["arcs"] * -scores.arcs[grid.sentence, grid.place, heads].mean()
        + _WEIGHTS["relations"]
        * _mean(functional.cross_entropy(relations, trees.relations // 2, reduction="none"), ~is_root)
        + _WEIGHTS["tags"] * functional.cross_entropy(scores.tags, to_device(np.array(tags), heads.device))
    )


def _finding_loss(reading: Reading, lessons: Sequence[Lesson]) -> Tensor:
    scores, device = reading.scores, reading.x.device
    marks = to_device(np.concatenate([lesson.marks for lesson in lessons]), device)
    implicit = to_device(np.array([lesson.implicit for lesson in lessons], np.float32), device)
    missed = functional.binary_cross_entropy_with_logits(scores.implicit, implicit.nan_to_num(), reduction="none")
    marking = _mean(-(marks * scores.marks.log_softmax(2)).sum(2), marks.sum(2) > 0)
    return _WEIGHTS["marks"] * marking + _WEIGHTS["implicit"] * _mean(missed, ~implicit.isnan())


def _walk_loss(model: OnePass, reading: Reading, lessons: Sequence[Lesson], weight: float) -> Tensor:
    device, opinions = reading.x.device, []
    for lesson in lessons:
        for target in lesson.targets:
            opinions.append(np.full(len(lesson.parse), np.nan) if target.opinion is None else target.opinion.copy())
            opinions[-1][slice(*target.words)] = np.nan  # The walk can't stop on the aspect.
    if not opinions:
        return reading.x.new_zeros(())
    trace = model.walk(reading, trees_of(lessons, model.walker.vocabulary, device), rows_of(lessons, device))
    assert trace.weights is not None, "a one-pass model walks"
    labels = to_device(np.stack([target.label for lesson in lessons for target in lesson.targets]), device)
    wanted = to_device(np.concatenate(opinions, dtype=np.float32), device)
    alpha, share = trace.weights.float(), wanted.nan_to_num()
    missed = -share * (alpha + 1e-8).log() - (1 - share) * (1 + 1e-6 - alpha).log()
    quoting = model.walker.config.opinion_weight * _mean(missed, ~wanted.isnan())
    return weight * functional.cross_entropy(trace.logits.float(), labels) + quoting


def heads_loss(model: OnePass, reading: Reading, lessons: Sequence[Lesson], syntax: float = 1.0) -> Tensor:
    return syntax * _syntax_loss(model, reading, lessons) + _finding_loss(reading, lessons)


def loss_of(model: OnePass, lessons: Sequence[Lesson], *, syntax: float = 1.0, labels: float = 1.0) -> Tensor:
    """The walk runs on the lessons' trees. The keywords scale the parser's share and the classifier's."""
    reading = model.read(model.encoder.tokenize([lesson.parse.words for lesson in lessons]))
    return heads_loss(model, reading, lessons, syntax) + _walk_loss(model, reading, lessons, labels)


def one_pass_task(
    model: OnePass, lessons: Sequence[Lesson], validate: Callable[[], dict[str, float]], syntax: float = 1.0
) -> Task:
    def loss(items: np.ndarray) -> Tensor:
        return loss_of(model, [lessons[item] for item in items], syntax=syntax)

    lengths = np.array([len(lesson.parse) for lesson in lessons])
    return Task("classifier", model, lengths, np.arange(len(lessons)), loss, validate)
