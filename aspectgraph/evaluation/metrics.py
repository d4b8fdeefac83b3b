"""Scores from predictions and the truth."""

from collections.abc import Sequence, Set
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from aspectgraph.graphs.examples import Span

Judged = tuple[Span, str | None]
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
        targets: For a one-pass model, the kind of target that it was asked to find.
        overlap_f1: The F1 of positive and negative targets from raw text, where spans overlap and labels agree.
        complaints_found: The share of the negative targets that were found so.
        opinion_overlap: Given a target, how often its opinion phrase overlaps a labelled one.
        implicit_f1: The F1 of the labels of each sentence's opinions that name no aspect.
        triplet_f1: The F1 of exact triplets from raw text: the target, the opinion phrase and the label.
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
    targets: str | None = None
    overlap_f1: float | None = None
    complaints_found: float | None = None
    opinion_overlap: float | None = None
    implicit_f1: float | None = None
    triplet_f1: float | None = None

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


def overlaps(first: Span, second: Span) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def overlap_scores(found: Sequence[Sequence[Judged]], true: Sequence[Sequence[Judged]]) -> tuple[float, float | None]:
    """For the positive and negative targets of each text: their F1, and the share of the negative that were found.

    A target counts as found where the spans overlap and the labels agree.
    """

    def matched(these: Sequence[Sequence[Judged]], those: Sequence[Sequence[Judged]], labels: Set[str]) -> list[bool]:
        return [
            any(label == other and overlaps(span, place) for place, other in others)
            for own, others in zip(these, those, strict=True)
            for span, label in own
            if label in labels
        ]

    polar, complaints = {"negative", "positive"}, matched(true, found, {"negative"})
    precision, recall = (
        sum(hits) / max(len(hits), 1) for hits in (matched(found, true, polar), matched(true, found, polar))
    )
    f1 = 2 * precision * recall / max(precision + recall, 1e-9)
    return f1, sum(complaints) / len(complaints) if complaints else None
