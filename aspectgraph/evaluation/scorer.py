"""`evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from torch import nn

from aspectgraph.datasets.catalog import CATALOG
from aspectgraph.datasets.labels import label_names, unify_labels
from aspectgraph.errors import InputError
from aspectgraph.evaluation.findings import with_findings
from aspectgraph.evaluation.metrics import Scores, score
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.parser import AnyParser, Parser
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.requests import check_targets
from aspectgraph.models.execution import logits_of
from aspectgraph.pipeline.pipeline import Pipeline, vocabulary_of
from aspectgraph.progress import notice
from aspectgraph.tables.options import ReadOptions
from aspectgraph.training.data import DataSource, Loader, is_named, sources_of, title_of
from aspectgraph.training.prebuilt import GraphExample, attribute_of
from aspectgraph.training.tasks import Labelled, by_text, labelled_graphs
from aspectgraph.training.train import parser_of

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


def evaluate_examples(
    model: Analyzer, examples: Sequence[Example], *, spans: bool = True, targets: str = "both"
) -> Scores:
    pipeline = model.pipeline
    scores = scores_of(pipeline, labelled_graphs(pipeline, examples, model.predictor.parser))
    # ARTS labels one aspect of each sentence, and so does a graph, so neither can score a tagger.
    if pipeline.finder is None or scores.robustness is not None or isinstance(examples[0], GraphExample) or not spans:
        return scores
    return with_findings(scores, model, by_text(examples), targets)


def evaluate(
    model: Analyzer | nn.Module | str | PathLike[str] | None,
    data: DataSource,
    *,
    split: str = "test",
    targets: str | None = None,
    **options: Any,
) -> Scores:
    """Score a model on a named dataset's split, or on the whole of any other data.

    Args:
        model: A model, what `load` takes, or a bare module that gives a batch's logits. A module stays on its device
            and in its mode. Without a `vocabulary` attribute, it is taken to use the PyG dataset's.
        data: A dataset's name, a file or a DataFrame, or several; or a PyG dataset of our graphs.
        split: Which split of a named dataset.
        targets: What a one-pass model is to find. The default is a named dataset's own kind, or else ``both``.
        **options: How to read a file, as in `docs/formats.md`.
    """
    if targets is None:
        kinds = {CATALOG[source].targets if is_named(source) else None for source in sources_of(data)}
        targets = (kinds.pop() if len(kinds) == 1 else None) or "both"
    check_targets(targets)
    parser: AnyParser
    if isinstance(model, nn.Module):
        ids = None if hasattr(model, "vocabulary") else attribute_of(data, "vocabulary")
        pipeline, parser = Pipeline(model, ids or vocabulary_of(model), {}), parser_of(data) or Parser()
    else:
        model = model if isinstance(model, Analyzer) else load(model)
        pipeline, parser = model.pipeline, model.predictor.parser
    loader = Loader(parser, ReadOptions.of(options), pipeline.training.get("release"), pipeline.vocabulary)
    examples: list[Example] = []
    for source in sources_of(data):
        examples += in_labels(loader.parsed(source, split), pipeline.vocabulary.label_names, title_of(source))
    if isinstance(model, Analyzer):
        relations = {name for example in examples if example.parse for name in example.parse.relations}
        if relations and relations <= set(pipeline.parser["relations"]):  # These are our parser's trees.
            model.predictor.check_parser()
        return evaluate_examples(model, examples, targets=targets)
    return scores_of(pipeline, labelled_graphs(pipeline, examples, parser))
