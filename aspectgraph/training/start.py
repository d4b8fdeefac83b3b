"""The pipeline that a run starts from: a new one, or a trained one whose knowledge is kept."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.datasets.labels import label_names
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.graphs.parsers.parser import AnyParser
from aspectgraph.graphs.vectors import DEFAULT_VECTORS, WordVectors
from aspectgraph.graphs.vocabulary import CONTACT, Vocabulary
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.encoders.recurrent import word_embedding
from aspectgraph.models.encoders.resolver import encoder_class
from aspectgraph.models.execution import has_transformer, logits_of
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.progress import notice
from aspectgraph.training.data import TrainingData
from aspectgraph.training.settings import TrainConfig, model_config, resolve
from aspectgraph.training.tasks import labelled_graphs

_TAGGER_WORD_SIZE = 100  # Where the tagger learns its own word vectors.


def labels_of(data: TrainingData) -> list[str]:
    labels = data.labels or label_names(data.fit + data.val)
    if len(labels) < 2:
        raise InputError(f"Every aspect has the label {labels[0]!r}. Training needs examples of two labels or more.")
    return labels


def _impersonal(words: list[str], examples: Sequence[Example], public: WordVectors | None) -> list[str]:
    """The words that may be saved with a model, which gets passed around.

    That leaves out what looks like part of a contact, and a word that only one text has, unless public vectors know it.
    """
    texts = {example.text: parse_of(example).words for example in examples}
    counts = Counter(word for own in texts.values() for word in set(map(str.lower, own)))
    shared = (word for word in words if counts[word] > 1 or (public is not None and word in public))
    return [word for word in shared if not CONTACT.search(word)]


def _vocabulary(data: TrainingData, vectors: str | None, common_words: int, random_unknown: bool) -> Vocabulary:
    labels, pretrained = labels_of(data), None if vectors is None else WordVectors(vectors)
    common = [] if pretrained is None else pretrained.commonest(common_words)
    if data.prebuilt:
        # The dataset's ids stay, so that the trained module takes its graphs as they are.
        own = data.prebuilt.vocabulary
        return Vocabulary([*own.words, *common], own.tags, own.relations, [*own.labels, *labels])
    seen = Vocabulary().add(map(parse_of, data.fit))
    # Unless it gets a random one, a word without a vector is all zeros, as the unknown is, so it needs no row.
    words = [word for word in seen.words if pretrained is None or random_unknown or word in pretrained]
    if not data.is_public:
        words = _impersonal(words, data.fit, pretrained)
    # Sorted, so that the saved vocabulary doesn't leak the first training sentences.
    return Vocabulary(sorted(words + common), seen.tags, seen.relations, labels)


def new_pipeline(
    model_class: type[nn.Module], settings: dict[str, Any], config: TrainConfig, data: TrainingData, parser: AnyParser
) -> Pipeline:
    vectors = None
    if encoder_config := model_config(model_class, settings):
        vectors = (
            encoder_config.vectors
            if config.tagger
            else encoder_class(encoder_config.encoder).word_vectors(encoder_config)
        )
    vocabulary = _vocabulary(data, vectors, config.common_words, bool(encoder_config and encoder_config.random_unknown))
    module = model_class(vocabulary, **settings)
    pipeline = Pipeline(module, vocabulary, parser.description, settings, config.whole_words, config.placeholder)
    if config.tagger:
        embedding = pipeline.word_embedding or word_embedding(vocabulary, vectors, _TAGGER_WORD_SIZE)
        pipeline.tagger = AspectTagger(vocabulary, embedding)
    return pipeline


_WITHOUT_TRANSFORMER = {"batch_size": 16, "lr": 1e-3}


def inherited_settings(
    base: Pipeline, preset: str | None, given: Mapping[str, object]
) -> tuple[TrainConfig, dict[str, Any]]:
    """`resolve`, for a model whose shape is settled."""
    inherited: dict[str, object] = {"whole_words": base.whole_words, "placeholder": base.placeholder}
    inherited |= {} if has_transformer(base.module) else _WITHOUT_TRANSFORMER
    inherited |= base.tuning_settings
    if unused := [name for name in base.unused_settings if name in given]:
        raise InputError(f"`{unused[0]}=` has no effect on a one-pass model, which reads by sentences. Leave it out.")
    config, settings = resolve(type(base.module), preset, {**base.settings, **inherited, **given})
    own = asdict(base.module.config) if isinstance(base.module, AspectClassifier) else {}
    if changed := [key for key in given if key in settings and (own | base.settings).get(key) != settings[key]]:
        raise InputError(f"A fine-tuned model keeps its {changed[0]}. Leave that out, or `from_=`.")
    return config, base.settings


def _translation(logits: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The weight and the bias of a logistic regression from the old labels' logits to the new labels."""
    from sklearn.linear_model import LogisticRegression

    # One more example of each label, with logits that say nothing, gives even a label that only validates its row.
    logits, labels = functional.pad(logits, (0, 0, 0, classes)), torch.cat([labels, torch.arange(classes)])
    fitted = LogisticRegression(max_iter=1000).fit(logits.numpy(), labels.numpy())
    table = torch.from_numpy(np.column_stack([fitted.coef_, fitted.intercept_])).float()
    table = torch.cat([-table, table]) / 2 if classes == 2 else table  # With two, it gives only their difference.
    return table[:, :-1], table[:, -1]


def _relabel(pipeline: Pipeline, data: TrainingData, parser: AnyParser) -> None:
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
    weight, bias = (
        part.to(pipeline.device) for part in _translation(logits_of(module, fit.graphs), fit.labels, len(labels))
    )
    with torch.no_grad():
        last.weight, last.bias = nn.Parameter(weight @ last.weight), nn.Parameter(weight @ last.bias + bias)
    module.num_classes = last.out_features = len(labels)
    pipeline.temperature = 1.0


def pipeline_from(base: Pipeline, config: TrainConfig, data: TrainingData, parser: AnyParser) -> Pipeline:
    """The base model, with the data's labels if it lacks any. Its words stay the same."""
    pipeline = replace(base, whole_words=config.whole_words, placeholder=config.placeholder)
    if not set(label_names(data.fit + data.val)) <= set(base.vocabulary.labels):
        _relabel(pipeline, data, parser)
    if config.tagger and pipeline.finder is None:
        words = pipeline.word_embedding or word_embedding(pipeline.vocabulary, DEFAULT_VECTORS, 0)
        pipeline.tagger = AspectTagger(pipeline.vocabulary, words)
    return pipeline
