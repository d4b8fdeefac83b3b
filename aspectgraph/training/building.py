"""The untrained parts of a model: new ones, or a copy of another model's to fine-tune."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import nn

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.datasets.labels import label_names
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.vectors import DEFAULT_VECTORS, WordVectors
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.config import GRU
from aspectgraph.models.encoders.recurrent import word_embedding
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.pipeline.folder import Pipeline
from aspectgraph.training.data import TrainingData
from aspectgraph.training.settings import TrainConfig


def _labels(data: TrainingData) -> list[str]:
    labels = data.labels or label_names(data.fit + data.val)
    if len(labels) < 2:
        raise InputError(f"Every aspect has the label {labels[0]!r}. Training needs examples of two labels or more.")
    return labels


def _vocabulary(fit: Sequence[Example], labels: list[str], vectors: str | None, common_words: int) -> Vocabulary:
    seen = Vocabulary(labels=labels).add(map(parse_of, fit))
    words = seen.words.names
    if vectors is not None:
        known = WordVectors(vectors)
        # A word without a vector would be all zeros, as the unknown is, so it needs no row.
        words = [word for word in words if word in known] + known.commonest(common_words)
    # In the order in which they were met, the words would spell out the first training sentences.
    return Vocabulary(sorted(words), seen.tags, seen.relations, labels)


def new_parts(kind: Any, settings: dict[str, Any], config: TrainConfig, data: TrainingData, parser: Parser) -> Pipeline:
    vectors = None
    if issubclass(kind, AspectClassifier):
        shape = kind.config_class.of({k: v for k, v in settings.items() if hasattr(kind.config_class, k)})
        if (shape.encoder == GRU and shape.use_words) or (config.tagger and shape.encoder != GRU):
            vectors = shape.vectors
    vocabulary = _vocabulary(data.fit, _labels(data), vectors, config.common_words)
    meta = parser.meta
    described = {
        "name": parser.name,
        "version": meta["version"],
        "language": meta["lang"],
        "relations": sorted(meta.get("labels", {}).get("parser", [])),
    }
    parts = Pipeline(
        kind(vocabulary, **settings), vocabulary, described, settings, config.whole_words, config.placeholder
    )
    if config.tagger:
        parts.tagger = AspectTagger(vocabulary, parts.word_embedding or word_embedding(vocabulary, vectors, 100))
    return parts


def parts_from(base: Pipeline, config: TrainConfig, data: TrainingData) -> Pipeline:
    """The base model, with a new last layer if the data has labels that it lacks. Its words stay the same."""
    parts = replace(base, whole_words=config.whole_words, placeholder=config.placeholder, temperature=1.0)
    if not set(label_names(data.fit + data.val)) <= set(base.vocabulary.labels):
        module, old = base.module, base.vocabulary
        layers = list(getattr(module, "classifier", nn.Identity()).modules())
        if not isinstance(module, AspectClassifier) or not isinstance(last := layers[-1], nn.Linear):
            raise InputError(f"This model's labels can't be changed. Use only: {', '.join(old.labels)}.")
        parts.vocabulary = module.vocabulary = Vocabulary(old.words, old.tags, old.relations, _labels(data))
        module.num_classes = last.out_features = len(parts.vocabulary.labels)
        fresh = nn.Linear(last.in_features, last.out_features)
        last.weight, last.bias = fresh.weight, fresh.bias
    if config.tagger and parts.tagger is None:
        words = parts.word_embedding or word_embedding(parts.vocabulary, DEFAULT_VECTORS, 0)
        parts.tagger = AspectTagger(parts.vocabulary, words)
    return parts
