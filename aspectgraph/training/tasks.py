"""The two things that are trained: the classifier and the aspect tagger."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.store import GraphStore
from aspectgraph.models.running import logits_of
from aspectgraph.models.tagger import BEGIN, INSIDE, AspectTagger
from aspectgraph.training.distributed import Team
from aspectgraph.training.evaluation import by_text, span_f1
from aspectgraph.training.loop import Task

_MIN_TO_CALIBRATE = 100


def shared_logits(module: Any, share: GraphStore, team: Team) -> tuple[Tensor, Tensor]:
    """The logits and labels of every rank's share of the graphs."""
    found = team.gather((logits_of(module, share), share.tensors["y"].cpu()) if len(share) else None)
    logits, labels = zip(*filter(None, found), strict=True)
    return torch.cat(logits), torch.cat(labels)


def classifier_task(
    module: Any,
    fit: GraphStore,
    val_share: GraphStore,
    team: Team,
    watch: Callable[[], dict[str, float]] = dict,
) -> Task:
    """`watch` adds figures to each epoch's record. They select nothing."""

    def validate() -> dict[str, float]:
        logits, labels = shared_logits(module, val_share, team)
        accuracy = (logits.argmax(dim=1) == labels).double().mean().item()
        # Calibrated, so that an epoch isn't marked down for the overconfidence that is removed anyway.
        loss = functional.cross_entropy(logits / best_temperature(logits, labels), labels).item()
        return {"val_accuracy": accuracy, "val_loss": loss, **watch()}

    # The aspects of a sentence tend to agree, so they share a batch only where they share an encoder pass.
    shares = getattr(getattr(module, "encoder", None), "shares_sentences", False)
    sentence = fit.sentence if shares else np.arange(len(fit))
    return Task("classifier", module, fit.lengths, sentence, lambda graphs: module.loss(fit.batch(graphs)), validate)


def best_temperature(logits: Tensor, labels: Tensor) -> float:
    """The divisor of the logits under which these labels are likeliest; 1 if they are too few to tell."""
    if len(labels) < _MIN_TO_CALIBRATE:
        return 1.0
    candidates = np.geomspace(0.25, 8, 201).round(3).tolist()
    return min(candidates, key=lambda value: functional.cross_entropy(logits / value, labels).item())


def tagger_task(tagger: AspectTagger, fit: Sequence[Example], val: Sequence[Example]) -> Task:
    sentences, marks = [], []
    for example in by_text(fit):
        parse = parse_of(example)
        marked = np.zeros(len(parse), np.int64)
        for first, last in sorted(parse.cover(aspect.span) for aspect in example.aspects if aspect.span):
            if not marked[first:last].any():  # Of overlapping terms, the first is learned.
                marked[first], marked[first + 1 : last] = BEGIN, INSIDE
        for first, last in passages_of(parse):
            sentences.append(tagger.ids(parse.cut(first, last)))
            marks.append(marked[first:last])

    def loss(items: np.ndarray) -> Tensor:
        return tagger.loss([sentences[i] for i in items], np.concatenate([marks[i] for i in items]))

    lengths = np.array([len(marked) for marked in marks])
    return Task(
        "tagger",
        tagger,
        lengths,
        np.arange(len(marks)),
        loss,
        lambda: {"val_span_f1": span_f1(tagger, val)},
        "val_span_f1",
    )
