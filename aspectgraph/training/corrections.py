"""Fine-tuning on a model's own answers, of which a person has corrected a few.

Nearly every label there is what the model says already. So the corrections would be drowned in training, and the
untouched model would validate best. Instead they are repeated, and an epoch is selected by how many of them it has
learned and how many other answers it has kept.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from aspectgraph.graphs.examples import Example
from aspectgraph.models.execution import logits_of
from aspectgraph.training.tasks import Labelled
from aspectgraph.training.trainer import Task

LEARNED, MEAN = "val_corrections_learned", "val_mean"
# The corrections are repeated until there is one for every so many other aspects, but not more often than that.
_OTHERS_PER_CORRECTION, _MOST_COPIES = 3, 20


def repeats(corrections: Sequence[Example], aspects: int) -> list[Example]:
    """The further copies of the corrections, for an epoch of so many aspects."""
    copies = min(aspects // max(_OTHERS_PER_CORRECTION * len(corrections), 1), _MOST_COPIES)
    return list(corrections) * max(copies - 1, 0)


def with_corrections(task: Task, module: Any, corrections: Labelled) -> Task:
    """The task, scored by the mean of its validation accuracy and the share of the corrections that it has learned."""

    def validate() -> dict[str, float]:
        scores = {name: value for name, value in task.validate().items() if name != "val_loss"}
        learned = (logits_of(module, corrections.graphs).argmax(dim=1) == corrections.labels).double().mean().item()
        kept = scores.get("val_accuracy")  # Without validation data there is none, and the last epoch is kept.
        return scores | {LEARNED: learned} | ({} if kept is None else {MEAN: (learned + kept) / 2})

    return replace(task, validate=validate, score=MEAN)
