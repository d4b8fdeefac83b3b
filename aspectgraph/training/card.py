"""The model card that `train` writes."""

import re

from aspectgraph.pipeline.pipeline import Pipeline


def markdown_text(text: str) -> str:
    """A user's text on one line, with the marks of Markdown and HTML escaped."""
    return re.sub(r"([\\|*_<\[`])", r"\\\1", " ".join(text.split()))


def model_card(pipeline: Pipeline, warnings: list[str]) -> str:
    training, parser = pipeline.training, pipeline.parser
    sources = "\n".join(f"- {markdown_text(name)}: {credit}" for name, credit in training["data"].items())
    scores = "\n".join(f"| {name} | {value:.4f} |" for name, value in training["validation"].items())
    started = "\nIt was fine-tuned from another model, whose data and terms apply too.\n" * training["fine_tuned"]
    needs = f"It needs the spaCy pipeline {markdown_text(parser['name'])} ({parser['version']})."
    parsing = "It parses by itself, and needs no download." if pipeline.heads else needs
    warned = "".join(f"\n{markdown_text(warning)}\n" for warning in warnings)
    return f"""# An aspectgraph model: {pipeline.arch}

It gives an aspect of a text one of the labels {markdown_text(", ".join(pipeline.vocabulary.labels))}.
Open it with `aspectgraph.load(folder)`. {parsing}

## Data

{sources}
{started}
It learned from {training["fit_aspects"]:,} aspects, with seed {training["seed"]}. `config.json` has every setting.

## Scores

Epoch {training["epoch"]} was selected on {training["val_aspects"]:,} validation aspects, so these figures are a
little hopeful. `aspectgraph evaluate` scores a test set.

| Score | Value |
|---|---|
{scores}
{warned}"""
