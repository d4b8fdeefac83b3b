"""A saved model's `README.md`. It must make sense by itself, as the model's page on the Hugging Face Hub."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.registry import ARCHITECTURES
from aspectgraph.pipeline.pipeline import Pipeline

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def markdown_text(text: str) -> str:
    """A user's text on one line, with the marks of Markdown and HTML escaped."""
    return re.sub(r"([\\|*_<\[`])", r"\\\1", " ".join(text.split()))


def _metadata(pipeline: Pipeline) -> str:
    """The block by which the Hub files a model. It is YAML, which reads JSON's values."""
    fields = {
        "library_name": "aspectgraph",
        "pipeline_tag": "text-classification",
        "language": ["multilingual" if code == "xx" else code for code in pipeline.languages],
        "tags": ["aspect-based-sentiment-analysis", "pytorch-geometric"],
    }
    encoder = pipeline.module.config.encoder if isinstance(pipeline.module, AspectClassifier) else ""
    if _HUB_NAME.fullmatch(name := encoder.rpartition(":")[2]) and not Path(name).exists():
        fields["base_model"] = name
    return "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in fields.items()), "---"])


def _use(pipeline: Pipeline) -> list[str]:
    options = ", arch=TheClass" * (pipeline.arch not in ARCHITECTURES)
    options += ", pre_transform=the_function" * (pipeline.pre_transform is not None)
    code = [
        "import aspectgraph",
        "",
        f'model = aspectgraph.load("path/to/this/folder"{options})  # From the Hub: "hf://owner/name"',
        'for prediction in model.predict("The soup was cold.", aspects=["soup"]):',
        "    print(prediction.aspect, prediction.label, prediction.confidence)",
    ]
    finds = " Without `aspects=`, it finds the aspects too." * (pipeline.finder is not None)
    return ["## Use", "\n".join(["```python", *code, "```"]), markdown_text(pipeline.needs) + finds]


def _data(training: dict[str, Any]) -> list[str]:
    if not training.get("data"):
        return ["## Data", "It was trained outside aspectgraph's own loop, so its data is not recorded."]
    sources = (f"- {markdown_text(name)}: {credit}" for name, credit in training["data"].items())
    parts = ["## Data", "\n".join(sources)]
    if training.get("fine_tuned"):
        parts.append("It was fine-tuned from another model, whose data and terms apply too.")
    if "fit_aspects" in training:
        parts.append(f"It learned from {training['fit_aspects']:,} aspects, with seed {training['seed']}.")
    return parts


def _scores(training: dict[str, Any]) -> list[str]:
    if training.get("val_aspects") == 0:
        return ["All the data was fitted, so the last epoch was kept."]
    if not training.get("validation"):
        return ["None is recorded."]
    rows = (f"| {name} | {value:.4f} |" for name, value in training["validation"].items())
    selected = "It was selected on this validation data"
    if "epoch" in training:
        selected = f"Epoch {training['epoch']} was selected on {training['val_aspects']:,} validation aspects"
    return [f"{selected}, so these figures are a little hopeful.", "\n".join(["| Score | Value |", "|---|---|", *rows])]


def model_card(pipeline: Pipeline, cautions: Sequence[str] = ()) -> str:
    """The card, from the pipeline's own record. Each of the `cautions` is a paragraph at its end."""
    labels = markdown_text(", ".join(pipeline.vocabulary.labels))
    parts = [
        _metadata(pipeline),
        f"# An aspectgraph model: {markdown_text(pipeline.arch)}",
        f"It gives an aspect of a text, such as the soup in a review of a meal, one of the labels {labels}. It runs in "
        "aspectgraph, a Python library for aspect-level sentiment on syntax graphs. `config.json` has every setting.",
        *_use(pipeline),
        *_data(pipeline.training),
        "## Scores",
        *_scores(pipeline.training),
        "`aspectgraph evaluate` scores a test set.",
        *(["## Cautions", *map(markdown_text, cautions)] if cautions else []),
    ]
    return "\n\n".join(parts) + "\n"
