"""From a model and its data, as a user names them, to a module and graphs to time it on."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.utils.data import Dataset
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import Sequential

from aspectgraph.benchmarks.timed_graphs import ListedGraphs, StoredGraphs, TimedGraphs
from aspectgraph.cache import private_cache
from aspectgraph.datasets.corpus import learnable_contexts, store_of, with_parses
from aspectgraph.datasets.pyg import store_under
from aspectgraph.datasets.readers import examples_of_frame, read_examples
from aspectgraph.errors import InputError
from aspectgraph.graphs import Aspect, Example, Vocabulary
from aspectgraph.graphs.examples import Span
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.pre_transforms import TransformedGraphs
from aspectgraph.inference.analyzer import Analyzer
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.tables.options import ReadOptions
from aspectgraph.training.data import Loader, is_named, sources_of, title_of

DEFAULT_DATA = "rest14"
# Enough to fill a GPU's largest batch. More would only lengthen the parsing.
_MOST_TEXTS = 10_000
Texts = list[tuple[str, list[Span]]]


def _as_timed(graphs: Any) -> TimedGraphs:
    if (store := store_under(graphs)) is None:
        return ListedGraphs(graphs)
    store = copy.copy(store)
    store.tensors = store.tensors | {"y": store.tensors["y"].clamp(min=0)}  # A graph without a label has -1.
    return StoredGraphs(store, graphs.indices())


def _are_graphs(data: object) -> bool:
    return isinstance(data, Dataset) or (
        isinstance(data, list | tuple) and all(isinstance(graph, Data | HeteroData) for graph in data)
    )


def _examples(source: Any, model: Analyzer | None, loader: Loader, options: dict[str, Any]) -> list[Example]:
    if is_named(source):
        return loader.parsed(source, "test")
    is_file = isinstance(source, str)
    examples = read_examples(source, **options) if is_file else examples_of_frame(source, loader.options)
    examples = [example for example in examples if example.text.strip()][:_MOST_TEXTS]
    if not any(example.aspects for example in examples):
        if model is None:
            raise InputError(
                f"{title_of(source)} names no aspects. Add an aspect column, or give an Analyzer to find them."
            )
        found = model.pipe(example.text for example in examples)
        examples = [
            replace(example, aspects=tuple(Aspect((p.start or 0, p.end)) for p in predictions if p.end))
            for example, predictions in zip(examples, found, strict=True)
        ]
    return with_parses([e for e in examples if e.aspects], loader.parser, private_cache())


def inputs_for(model: Analyzer | nn.Module, data: Any, options: dict[str, Any]) -> tuple[TimedGraphs, Texts]:
    """The graphs of `data` as the model reads them, and for an `Analyzer` its raw texts with their aspects."""
    if isinstance(data, Data | HeteroData) or _are_graphs(data):
        return _as_timed([data] if isinstance(data, Data | HeteroData) else data), []
    sources = sources_of(DEFAULT_DATA if data is None else data)
    analyzer = model if isinstance(model, Analyzer) else None
    parser = analyzer.predictor.parser if analyzer else Parser()
    loader = Loader(parser, ReadOptions.of(options))
    examples = [example for source in sources for example in _examples(source, analyzer, loader, options)]
    if isinstance(model, Analyzer):
        pipeline = model.pipeline
    else:
        ids = getattr(model, "vocabulary", None) or Vocabulary().add(e.parse for e in examples if e.parse)
        pipeline = Pipeline(model, ids, {})
    # A label's value doesn't change the time, so the data need have none that the model knows.
    label = pipeline.vocabulary.label_names[0]
    examples = [replace(e, aspects=tuple(Aspect(a.span, label) for a in e.aspects)) for e in examples]
    contexts = learnable_contexts(examples, pipeline.whole_words, parser if pipeline.placeholder else None)
    texts = [(e.text, spans) for e in examples if analyzer and (spans := [a.span for a in e.aspects if a.span])]
    graphs: Any = pipeline.graphs(store_of(*contexts, pipeline.vocabulary), torch.device("cpu"))
    return ListedGraphs(graphs.graphs) if isinstance(graphs, TransformedGraphs) else StoredGraphs(graphs), texts


def _argument_names(module: nn.Module) -> Sequence[str]:
    module = getattr(module, "_orig_mod", module)  # What `torch.compile` wrapped.
    if isinstance(module, Sequential):
        return list(module.signature.param_dict)
    return list(inspect.signature(module.forward).parameters)


def caller(module: nn.Module, batch: Batch) -> Callable[[Batch], Any]:
    """Calls a module on a batch or, if it takes `edge_index` after features as PyG's own do, on the batch's fields."""
    names = _argument_names(module)
    if "edge_index" not in names or names[0] in ("batch", "data", "graph"):
        return module
    if names[0] not in batch:
        raise InputError(
            f"{type(module).__name__} takes {names[0]}, which these graphs lack. For word vectors in x, "
            'give a dataset such as AspectSentiment("data", "rest14", vectors="en_core_web_lg").'
        )
    given = [name for name in names if name in batch]
    return lambda batch: module(**{name: batch[name] for name in given})
