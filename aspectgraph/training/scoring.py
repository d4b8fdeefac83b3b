"""Scoring a pipeline on labelled data."""

from collections.abc import Sequence
from dataclasses import replace

from aspectgraph.datasets.labels import label_names, unify_labels
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.metrics import Scores, score
from aspectgraph.models.inference import logits_of
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.progress import notice
from aspectgraph.training.tasks import Labelled

_POLARITIES = dict(zip((-1.0, 0.0, 1.0), SENTIMENTS, strict=True))


def _polarity(label: str) -> str | None:
    try:
        return _POLARITIES.get(float(label.replace("\N{MINUS SIGN}", "-")))
    except ValueError:
        return None


def in_labels(examples: Sequence[Example], labels: list[str], title: str) -> list[Example]:
    """The examples with their labels spelt as a model's are. For a sentiment model, -1, 0 and 1 are sentiments."""
    examples = unify_labels(examples, labels)
    meanings = {name: _polarity(name) for name in label_names(examples) if name not in labels}
    if not meanings:
        return examples
    problem = f"{title} has the label {next(iter(meanings))!r}, but the model knows only {', '.join(labels)}."
    if not set(meanings.values()) <= set(labels):
        raise InputError(f"{problem} Rename the labels, or train a model on these.")
    if SENTIMENTS[0] not in meanings.values() and SENTIMENTS[1] in meanings.values():
        raise InputError(f"{problem} With no -1 among them, 0 could mean neutral or negative. Write the names.")
    notice(f"{title}: " + ", ".join(f"{name} is read as {meaning}" for name, meaning in meanings.items()) + ".")
    return [
        replace(example, aspects=tuple(replace(a, label=meanings.get(str(a.label), a.label)) for a in example.aspects))
        for example in examples
    ]


def scores_of(pipeline: Pipeline, test: Labelled) -> Scores:
    logits, labels = logits_of(pipeline.module, test.graphs), pipeline.vocabulary.label_names
    if logits.shape != (len(test.labels), len(labels)):
        raise InputError(
            f"The module gave logits of shape {list(logits.shape)} for {len(test.labels)} graphs. It must give a row "
            f"for each graph, and a column for each of: {', '.join(labels)}."
        )
    if logits.isnan().any():
        raise InputError("The module gave NaN, so it can't be scored. Train it again at a lower rate.")
    return score(pipeline.calibrated(logits).numpy(), test.labels.numpy(), labels, test.groups)
