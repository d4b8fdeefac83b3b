"""Starting from a trained pipeline, so that what it knows is kept."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.datasets.labels import label_names
from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.vectors import DEFAULT_VECTORS
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.encoders.recurrent import word_embedding
from aspectgraph.models.inference import has_transformer, logits_of
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.progress import notice
from aspectgraph.training.building import labels_of
from aspectgraph.training.data import TrainingData
from aspectgraph.training.settings import TrainConfig, resolve
from aspectgraph.training.tasks import labelled_graphs

_WITHOUT_TRANSFORMER = {"batch_size": 16, "lr": 1e-3}
_FOR_ONE_PASS = {
    "epochs": 5,
    "patience": 3,
    "select": "loss",
    "lr": 5e-4,
    "encoder_lr": 4e-5,
    "clip": 1.0,
    "average": 0.0,
}
# The first bundled model was a GRU over word vectors, and took these.
_NOT_FOR_ONE_PASS = {
    "whole_words",
    "placeholder",
    "common_words",
    *(field.name for field in fields(RepWalk.config_class)),
}


def inherited_settings(
    base: Pipeline, preset: str | None, given: Mapping[str, object]
) -> tuple[TrainConfig, dict[str, Any]]:
    """`resolve`, for a model whose shape is settled."""
    inherited: dict[str, object] = {"whole_words": base.whole_words, "placeholder": base.placeholder}
    inherited |= {} if has_transformer(base.module) else _WITHOUT_TRANSFORMER
    if base.heads is not None:
        resolve(RepWalk, preset, given)  # What was never a valid setting is still refused.
        for name in sorted(_NOT_FOR_ONE_PASS & given.keys()):
            notice(f"`{name}=` has no effect: a one-pass model keeps its shape, and reads sentence by sentence.")
        inherited |= _FOR_ONE_PASS
        given = {name: value for name, value in given.items() if name not in _NOT_FOR_ONE_PASS}
    config, settings = resolve(type(base.module), preset, {**base.settings, **inherited, **given})
    own = asdict(base.module.config) if isinstance(base.module, AspectClassifier) else {}
    if changed := [key for key in given if key in settings and (own | base.settings).get(key) != settings[key]]:
        raise InputError(f"A fine-tuned model keeps its {changed[0]}. Leave that out, or `from_=`.")
    return config, base.settings


def _translation(logits: Tensor, labels: Tensor, classes: int) -> nn.Linear:
    """A logistic regression from the old labels' logits to the new labels."""
    layer = nn.Linear(logits.shape[1], classes)
    search = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        search.zero_grad()
        # The prior keeps a rare or cleanly separated label's weights finite.
        prior = layer.weight.square().sum() / 2 + layer.bias.square().sum() / 20
        value = (functional.cross_entropy(layer(logits), labels, reduction="sum") + prior) / len(labels)
        value.backward()
        return value

    search.step(loss)
    return layer


def _relabel(pipeline: Pipeline, data: TrainingData, parser: Parser) -> None:
    """Give the model the data's labels, each as the mix of its old ones that fits best.

    A random last layer would forget what the model knows, and its first gradients would spoil the layers below.
    """
    module, old = pipeline.module, pipeline.vocabulary
    last = list(getattr(module, "classifier", nn.Identity()).modules())[-1]
    if not isinstance(module, AspectClassifier) or not isinstance(last, nn.Linear):
        raise InputError(f"This model's labels can't be changed. Use only: {', '.join(old.labels)}.")
    labels = labels_of(data)
    notice(f"The model's labels change from {', '.join(old.labels)} to {', '.join(labels)}.")
    pipeline.vocabulary = module.vocabulary = Vocabulary(old.words, old.tags, old.relations, labels)
    fit = labelled_graphs(pipeline, data.fit, parser)
    mix = _translation(logits_of(module, fit.graphs), fit.labels, len(labels)).to(pipeline.device)
    with torch.no_grad():
        last.weight, last.bias = nn.Parameter(mix.weight @ last.weight), nn.Parameter(mix(last.bias))
    module.num_classes = last.out_features = len(labels)
    pipeline.temperature = 1.0


def pipeline_from(base: Pipeline, config: TrainConfig, data: TrainingData, parser: Parser) -> Pipeline:
    """The base model, with the data's labels if it lacks any. Its words stay the same."""
    pipeline = replace(base, whole_words=config.whole_words, placeholder=config.placeholder)
    if not set(label_names(data.fit + data.val)) <= set(base.vocabulary.labels):
        _relabel(pipeline, data, parser)
    if config.tagger and pipeline.target_tagger is None:
        words = pipeline.word_embedding or word_embedding(pipeline.vocabulary, DEFAULT_VECTORS, 0)
        pipeline.tagger = AspectTagger(pipeline.vocabulary, words)
    return pipeline
