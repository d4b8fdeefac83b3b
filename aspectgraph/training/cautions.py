"""What a user is told about a run: what it gained, and the signs that it went wrong without an error."""

import math
from collections.abc import Iterator

from torch import Tensor

from aspectgraph.training.corrections import LEARNED
from aspectgraph.training.tasks import ENOUGH_TO_TELL
from aspectgraph.training.trainer import Trainer


def failures(trainer: Trainer, logits: Tensor, labels: Tensor) -> Iterator[str]:
    """Signs, in the log and in the kept weights' validation logits, that a classifier learned nothing."""
    first, last, remedy = trainer.history[0], trainer.history[-1], "Try a lower `lr=`, or set `clip=1`."
    lowest = min(record["loss"] for record in trainer.history)
    guessing = math.log(logits.shape[1])
    if (last["loss"] > 2 * lowest and last["loss"] > guessing) or lowest > 5 * guessing:
        yield (
            f"Training diverged: the loss was {first['loss']:.3g} in the first epoch and {last['loss']:.3g} in the "
            f"last, where guessing gives {guessing:.2f}. Epoch {trainer.selected['epoch']} was kept. {remedy}"
        )
    predicted, commonest = logits.argmax(dim=1), int(labels.bincount(minlength=1).max())
    # A few aspects can show that it gives one answer to all, but not that it is merely poor.
    enough = len(labels) >= (10 if len(predicted.unique()) == 1 else ENOUGH_TO_TELL)
    if enough and int((predicted == labels).sum()) <= commonest < len(labels):
        yield (
            "On validation data the model does no better than always giving the commonest label "
            f"({commonest / len(labels):.0%}). It may have diverged, or need more data or epochs. {remedy}"
        )


def before_and_after(trainer: Trainer, aspects: int) -> Iterator[str]:
    """What fine-tuning did to one stage, by its score on so many validation aspects."""
    if trainer.start is None:
        return
    name, key = trainer.task.name, trainer.task.score
    before, after = trainer.start[key], trainer.best_epoch[key]
    yield f"The {name}'s {key} was {before:.4f} before fine-tuning and {after:.4f} after, on {aspects:,} aspects."
    if trainer.selected is trainer.start:
        by = "loss" if after >= before else "score"
        yield (
            f"Fine-tuning made the {name} worse by its validation {by}, so its starting weights were kept. "
            "Check the labels, add data, or try a lower `lr=`."
        )
    elif after < before:
        yield f"The {name}'s {key} got worse, though its loss fell. Compare both models on data of your own."


def corrections_learned(trainer: Trainer, corrections: int, aspects: int) -> Iterator[str]:
    """What fine-tuning made of a person's corrections, and of so many validation aspects."""
    kept = trainer.selected
    learned = round(kept[LEARNED] * corrections)
    yield f"The model has learned {learned:,} of the {corrections:,} corrections."
    if trainer.start:
        yield (
            f"It agrees with {kept['val_accuracy']:.1%} of {aspects:,} other labels, and with "
            f"{trainer.start['val_accuracy']:.1%} before fine-tuning. For new reviews, score with `validation=`."
        )
    if learned < corrections:
        yield "To learn the others, try more `epochs=`, and correct the rows that are like them too."


def too_few(aspects: int) -> Iterator[str]:
    if aspects < ENOUGH_TO_TELL:
        yield (
            f"The validation data is too small to tell whether fine-tuning helped. Give {ENOUGH_TO_TELL} aspects or "
            f"more with `validation=`, or about {10 * ENOUGH_TO_TELL:,} rows in all."
        )
