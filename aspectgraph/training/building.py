"""A new, untrained pipeline."""

from typing import Any

from torch import nn

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.datasets.labels import label_names
from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.vectors import WordVectors
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.encoders.recurrent import word_embedding
from aspectgraph.models.encoders.resolver import encoder_class
from aspectgraph.models.tagger import AspectTagger
from aspectgraph.pipeline.pipeline import Pipeline, describe_parser
from aspectgraph.training.data import TrainingData
from aspectgraph.training.settings import TrainConfig, model_config

_TAGGER_WORD_SIZE = 100  # Where the tagger learns its own word vectors.


def labels_of(data: TrainingData) -> list[str]:
    labels = data.labels or label_names(data.fit + data.val)
    if len(labels) < 2:
        raise InputError(f"Every aspect has the label {labels[0]!r}. Training needs examples of two labels or more.")
    return labels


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
    # Sorted, so that the saved vocabulary doesn't leak the first training sentences.
    return Vocabulary(sorted(words + common), seen.tags, seen.relations, labels)


def new_pipeline(
    model_class: type[nn.Module], settings: dict[str, Any], config: TrainConfig, data: TrainingData, parser: Parser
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
    pipeline = Pipeline(module, vocabulary, describe_parser(parser), settings, config.whole_words, config.placeholder)
    if config.tagger:
        embedding = pipeline.word_embedding or word_embedding(vocabulary, vectors, _TAGGER_WORD_SIZE)
        pipeline.tagger = AspectTagger(vocabulary, embedding)
    return pipeline
