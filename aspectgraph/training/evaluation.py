"""Scoring a model on labelled data."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from aspectgraph.datasets.corpus import graded_contexts, parse_of, store_of
from aspectgraph.datasets.labels import label_names, unify_labels
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.judging import find_aspects
from aspectgraph.inference.requests import Request
from aspectgraph.models.running import logits_of
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.training.data import Data, Loader, sources_of

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Scores:
    """How a model did. Every score runs from 0 to 1.

    Attributes:
        n: The aspects that were scored. `conflict` terms are not.
        accuracy: The share that got the right label.
        macro_f1: The mean F1 of `macro_f1_classes`: those that occur in the data or in the predictions.
        per_class: `precision`, `recall`, `f1` and `support` by label.
        confusion: Counts, with a row per true label and a column per predicted one, in the order of `labels`.
        calibration_error: The expected gap between confidence and accuracy, over ten equal bins.
        robustness: For ARTS, the share of test cases whose variants are all right.
        span_f1: For a model with a tagger, the F1 of exact spans over all sentences, `conflict` terms included.
        span_sentiment_f1: The same, where the label must be right too. A `conflict` term counts as missed.
    """

    n: int
    accuracy: float
    macro_f1: float
    macro_f1_classes: list[str]
    labels: list[str]
    per_class: dict[str, dict[str, float]]
    confusion: list[list[int]]
    calibration_error: float
    robustness: float | None = None
    span_f1: float | None = None
    span_sentiment_f1: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def score(probabilities: np.ndarray, truth: np.ndarray, labels: list[str], groups: Sequence[str | None] = ()) -> Scores:
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    predicted, ids = probabilities.argmax(axis=1), list(range(len(labels)))
    right, confidence = predicted == truth, probabilities.max(axis=1)
    precision, recall, f1, support = precision_recall_fscore_support(truth, predicted, labels=ids, zero_division=0)
    present = np.union1d(truth, predicted)
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    failed = {group for group, ok in zip(groups, right, strict=False) if not ok}
    return Scores(
        n=len(truth),
        accuracy=float(right.mean()),
        macro_f1=float(f1[present].mean()),
        macro_f1_classes=[labels[i] for i in present],
        labels=labels,
        per_class={
            label: {
                "precision": float(precision[i]),
                "recall": float(recall[i]),
                "f1": float(f1[i]),
                "support": int(support[i]),
            }
            for i, label in enumerate(labels)
        },
        confusion=confusion_matrix(truth, predicted, labels=ids).tolist(),
        calibration_error=float(np.abs(np.bincount(bins, confidence - right)).sum() / len(truth)),
        robustness=1 - len(failed) / len(set(groups)) if groups and all(groups) else None,
    )


def by_text(examples: Sequence[Example]) -> list[Example]:
    """One example per text, with the aspects of all its rows."""
    merged: dict[str, Example] = {}
    for example in examples:
        earlier = merged.get(example.text)
        merged[example.text] = replace(earlier, aspects=earlier.aspects + example.aspects) if earlier else example
    return list(merged.values())


def _f1(found: set[Any], true: set[Any]) -> float:
    return 2 * len(found & true) / max(len(found) + len(true), 1)


def span_f1(tagger: AspectTagger, examples: Sequence[Example]) -> float:
    examples = by_text(examples)
    found = find_aspects(tagger, [parse_of(example) for example in examples])
    true = {(i, aspect.span) for i, example in enumerate(examples) for aspect in example.aspects if aspect.span}
    return _f1({(i, span) for i, spans in enumerate(found) for span in spans}, true)


def _span_sentiment_f1(model: Analyzer, examples: Sequence[Example]) -> float:
    examples = by_text(examples)
    results = model.predictor.judge(
        [Request(example.text, None, example.parse) for example in examples], pictures=False
    )
    found = {
        (i, (p.start, p.end), p.label) for i, result in enumerate(results) if isinstance(result, list) for p in result
    }
    return _f1(found, {(i, a.span, a.label) for i, example in enumerate(examples) for a in example.aspects if a.span})


def evaluate_examples(model: Analyzer, examples: Sequence[Example], *, spans: bool = True) -> Scores:
    parts = model.pipeline
    contexts, aspects = graded_contexts(
        examples, parts.whole_words, model.predictor.parser if parts.placeholder else None
    )
    store = store_of(contexts, aspects, parts.vocabulary)
    probabilities = (logits_of(parts.module, store.to(model.device)) / parts.temperature).softmax(dim=1)
    scores = score(probabilities.numpy(), store.tensors["y"].numpy(), model.labels, [a.group for a in aspects])
    # ARTS labels one aspect of each sentence, so it can't score a tagger.
    if parts.tagger is None or scores.robustness is not None or not spans:
        return scores
    return replace(
        scores, span_f1=span_f1(parts.tagger, examples), span_sentiment_f1=_span_sentiment_f1(model, examples)
    )


def evaluate(
    model: Analyzer | str | PathLike[str] | None, data: Data, *, split: str = "test", **options: Any
) -> Scores:
    """Score a model on a dataset's split, or on the whole of a file.

    Args:
        model: A model, or what `load` takes.
        data: A dataset's name or a file, or several.
        split: Which split of a named dataset.
        **options: How to read a file, as in `docs/formats.md`.
    """
    model = model if isinstance(model, Analyzer) else load(model)
    loader = Loader(model.predictor.parser, ReadOptions.of(options), model.pipeline.training.get("release"))
    examples = []
    for source in sources_of(data):
        found = unify_labels(loader.parsed(source, split), model.labels)
        if unknown := [name for name in label_names(found) if name not in model.labels]:
            raise InputError(
                f"{source} has the label {unknown[0]!r}, but the model knows only {', '.join(model.labels)}. "
                "Rename the labels, or train a model on these."
            )
        examples += found
    return evaluate_examples(model, examples)
