"""`evaluate`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from torch import nn

from aspectgraph.api.findings import with_findings
from aspectgraph.datasets.catalog import CATALOG
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.graphs.examples import Example
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.inference.requests import check_targets
from aspectgraph.metrics import Scores
from aspectgraph.pipeline.pipeline import Pipeline, vocabulary_of
from aspectgraph.training.data import DataSource, Loader, is_named, sources_of, title_of
from aspectgraph.training.planning import parser_for
from aspectgraph.training.prebuilt import GraphExample, attribute_of
from aspectgraph.training.scoring import in_labels, scores_of
from aspectgraph.training.tasks import by_text, labelled_graphs


def evaluate_examples(
    model: Analyzer, examples: Sequence[Example], *, spans: bool = True, targets: str = "both"
) -> Scores:
    pipeline = model.pipeline
    scores = scores_of(pipeline, labelled_graphs(pipeline, examples, model.predictor.parser))
    # ARTS labels one aspect of each sentence, and so does a graph, so neither can score a tagger.
    if (
        pipeline.target_tagger is None
        or scores.robustness is not None
        or isinstance(examples[0], GraphExample)
        or not spans
    ):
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
    if isinstance(model, nn.Module):
        ids = None if hasattr(model, "vocabulary") else attribute_of(data, "vocabulary")
        pipeline, parser = Pipeline(model, ids or vocabulary_of(model), {}), parser_for(data, None)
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
