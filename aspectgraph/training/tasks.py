"""The two things that are trained: the classifier and the aspect tagger."""

from collections.abc import Callable, Hashable, Iterator, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Batch, Data

from aspectgraph.datasets.corpus import learnable_contexts, parse_of, store_of
from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import passages_of
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.pre_transforms import Transform
from aspectgraph.graphs.store import Graphs
from aspectgraph.inference.graph_engine import find_targets
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.execution import logits_of
from aspectgraph.models.tagger import AspectTagger, bio_tags
from aspectgraph.pipeline.pipeline import Pipeline, TargetFinder
from aspectgraph.training.distributed import World
from aspectgraph.training.prebuilt import DatasetGraphs, GraphExample
from aspectgraph.training.trainer import Task

# With fewer validation aspects, neither a temperature nor a gain can be told from noise.
ENOUGH_TO_TELL = 100


class Labelled(NamedTuple):
    """Graphs to cut batches from, with the id of each one's label (-1 for none) and its group."""

    graphs: Graphs
    labels: Tensor
    groups: list[str | None]


def labelled_graphs(
    pipeline: Pipeline, examples: Sequence[Example], parser: AnyParser, on_cpu: bool = False
) -> Labelled:
    """The graph of each aspect that can be learned or scored, as this pipeline reads it, by default on its device."""
    device = torch.device("cpu") if on_cpu else pipeline.device
    vocabulary, aspects = pipeline.vocabulary, [a for example in examples for a in example.aspects if a.is_learnable]
    labels = torch.tensor([vocabulary.label_id(str(a.label)) if a.is_graded else -1 for a in aspects], dtype=torch.long)
    if prebuilt := [example for example in examples if isinstance(example, GraphExample)]:
        if pipeline.placeholder:
            raise InputError("A model with `placeholder=True` parses each text again. Give it a name, file or frame.")
        graphs: Graphs = DatasetGraphs(prebuilt, vocabulary, device, pipeline.pre_transform)
    else:
        contexts = learnable_contexts(examples, pipeline.whole_words, parser if pipeline.placeholder else None)
        graphs = pipeline.graphs(store_of(*contexts, vocabulary), device)
    return Labelled(graphs, labels, [aspect.group for aspect in aspects])


def shared_logits(module: Any, share: Labelled, world: World, precision: str) -> tuple[Tensor, Tensor]:
    """The logits and labels of every rank's share of the graphs."""
    precision = precision if precision == "float32" else "auto"
    found = world.gather(
        (logits_of(module, share.graphs, None, precision), share.labels) if len(share.labels) else None
    )
    logits, labels = zip(*filter(None, found), strict=True)
    return torch.cat(logits), torch.cat(labels)


def classifier_task(
    module: Any,
    fit: Graphs,
    val_share: Labelled,
    world: World,
    watch: Callable[[], dict[str, float]] = dict,
    transform: Transform | None = None,
    precision: str = "auto",
) -> Task:
    """`watch` adds figures to each epoch's record. They select nothing."""

    def batches(plan: Sequence[np.ndarray]) -> Iterator[Batch]:
        return map(prepared, fit.batches(plan))

    def prepared(batch: Batch) -> Batch:
        if transform is not None:
            changed = [transform(graph) for graph in batch.to_data_list()]
            if not all(isinstance(graph, Data) for graph in changed):
                raise InputError("The `transform=` returned no graph. Make it take one Data, and return one.")
            batch = Batch.from_data_list(changed)
        if fit.device.type == world.device.type:
            return batch
        if isinstance(module, AspectClassifier):
            module.check(batch)  # On a GPU, a faulty batch would show only as a loss of NaN.
        return batch.to(world.device)

    def validate() -> dict[str, float]:
        logits, labels = shared_logits(module, val_share, world, precision)
        accuracy = (logits.argmax(dim=1) == labels).double().mean().item()
        # Calibrated, so that an epoch isn't marked down for the overconfidence that is removed anyway.
        calibrated = functional.cross_entropy(logits / best_temperature(logits, labels), labels).item()
        return {"val_accuracy": accuracy, "val_loss": calibrated, **watch()}

    # The aspects of a sentence tend to agree, so they share a batch only where they share an encoder pass.
    shares = getattr(getattr(module, "encoder", None), "shares_sentences", False)
    sentence = fit.sentence if shares else np.arange(len(fit.lengths))
    return Task(
        "classifier",
        module,
        fit.lengths,
        sentence,
        module.loss,
        validate,
        batches=batches,
        graphs=None if transform else fit,
    )


def best_temperature(logits: Tensor, labels: Tensor) -> float:
    """The divisor of the logits under which these labels are likeliest; 1 if they are too few to tell."""
    if len(labels) < ENOUGH_TO_TELL:
        return 1.0
    candidates = np.geomspace(0.25, 8, 201).round(3).tolist()
    return min(candidates, key=lambda value: functional.cross_entropy(logits / value, labels).item())


def by_text(examples: Sequence[Example]) -> list[Example]:
    """One example per text, with the aspects of all its rows."""
    merged: dict[str, Example] = {}
    for example in examples:
        earlier = merged.get(example.text)
        merged[example.text] = replace(earlier, aspects=earlier.aspects + example.aspects) if earlier else example
    return list(merged.values())


def set_f1(found: Set[Hashable], true: Set[Hashable]) -> float:
    return 2 * len(found & true) / max(len(found) + len(true), 1)


def span_f1(tagger: TargetFinder, examples: Sequence[Example], kind: str = "both") -> float:
    examples = by_text(examples)
    found, _ = find_targets(tagger, [parse_of(example) for example in examples], kind)
    true = {(i, aspect.span) for i, example in enumerate(examples) for aspect in example.aspects if aspect.span}
    return set_f1({(i, span) for i, spans in enumerate(found) for span in spans}, true)


def tagger_task(tagger: AspectTagger, fit: Sequence[Example], val: Sequence[Example]) -> Task:
    sentences, marks = [], []
    for example in by_text(fit):
        parse = parse_of(example)
        marked = bio_tags(len(parse), sorted(parse.cover(aspect.span) for aspect in example.aspects if aspect.span))
        for first, last in passages_of(parse):
            sentences.append(tagger.ids(parse.cut(first, last)))
            marks.append(marked[first:last])

    def loss(items: np.ndarray) -> Tensor:
        return tagger.loss([sentences[i] for i in items], np.concatenate([marks[i] for i in items]))

    lengths = np.array([len(marked) for marked in marks])
    return Task(
        "tagger",
        tagger,
        lengths,
        np.arange(len(marks)),
        loss,
        lambda: {"val_span_f1": span_f1(tagger, val)},
        "val_span_f1",
    )
