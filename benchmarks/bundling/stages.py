"""The training runs. Each keeps its checkpoint in the cache, and goes on from there."""

from collections.abc import Mapping, Sequence
from functools import partial
from random import Random

import torch
from torch import nn

from aspectgraph.graphs.vocabulary import SENTIMENTS, Vocabulary
from aspectgraph.models import RepWalk
from aspectgraph.models.inference import choose_device
from aspectgraph.models.one_pass.heads import Heads, HeadsConfig
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.pipeline.folder import VOCABULARY
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.training.distributed import World
from aspectgraph.training.loop import Trainer
from aspectgraph.training.one_pass_loss import one_pass_task
from aspectgraph.training.sentence_labels import SentenceLabels
from aspectgraph.training.settings import TrainConfig
from bundling.corpus import DMASTE, HOME, MEMD, OATS, Corpus
from bundling.teaching import taught
from bundling.validation import Validation

Sources = Mapping[str, Sequence[SentenceLabels]]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEACHER = {"encoder": "pieces:FacebookAI/roberta-base", "freeze_layers": 4}
DEFAULT = {"encoder": f"pieces:{MINILM}"}
FAST = {"encoder": f"pieces-gru:{MINILM}", "word_size": 288, "tag_size": 32, "gru_size": 192, "gru_layers": 2}

# How often a sentence of each source is seen in a round: one without a complaint, and one with.
LABELLED_SHARES = {
    "rest14": (2.5, 3),
    "laptop14": (3, 3),
    "mams": (1.4, 1.4),
    **dict.fromkeys(MEMD, (0.9, 1.8)),
    **dict.fromkeys(DMASTE, (0.4, 1.5)),
    **dict.fromkeys(OATS, (0.2, 1)),
    **dict.fromkeys(("aste-rest14", "aste-laptop14", "rest16", "web-services"), (0.5, 1)),
    **dict.fromkeys(("roast-phones", "twitter"), (0.2, 0.35)),
    **dict.fromkeys(("apps", "pros and cons", "written", "joined"), (0.7, 0.7)),
}
# A sentence costs the teacher several times as much, so it sees less of what is long or loosely labelled.
TEACHER_SHARES = LABELLED_SHARES | {
    "mams": (1, 1),
    **dict.fromkeys(OATS, (0.1, 0.6)),
    **dict.fromkeys(("roast-phones", "twitter"), (0.1, 0.25)),
    **dict.fromkeys(("apps", "written", "joined"), (0.35, 0.35)),
}
# The teacher is not asked about text that was made by rule, whose labels are sure, nor about what is seldom seen.
UNASKED = ("written", "joined", *OATS, "aste-rest14", "aste-laptop14")
TAUGHT_SHARES = LABELLED_SHARES | {
    **dict.fromkeys(("rest14", "laptop14"), (2, 2)),
    **dict.fromkeys(MEMD, (1.2, 2.4)),
    **dict.fromkeys(OATS, (0.3, 1)),
    **dict.fromkeys(("roast-phones", "twitter", "apps"), (0.4, 0.8)),
    **dict.fromkeys(("written", "joined"), (0.6, 0.6)),
    **dict.fromkeys(("restaurants", "unhappy", "mixed", "happy", "pros", "cons"), (0.8, 1)),
}


def mixed(
    sources: Sources, shares: Mapping[str, tuple[float, float]], rounds: float, seed: int
) -> list[SentenceLabels]:
    rng, sentences = Random(seed), []
    for name, source in sources.items():
        for sentence in source:
            complains = any(SENTIMENTS[target.label.argmax()] == "negative" for target in sentence.targets)
            sentences += [sentence] * int(rounds * shares[name][complains] + rng.random())
    return sentences


def new_model(settings: Mapping[str, object], dropout: float) -> OnePass:
    """It keeps the vocabulary of the model that it replaces, so that graphs made for that one still run."""
    torch.manual_seed(0)
    vocabulary = Vocabulary.load(BUNDLED_MODELS["bundled"] / VOCABULARY)
    shared = {"vectors": None, "freeze_pieces": True, "read_aspect": True, "opinion_weight": 1.5, "beta": 0}
    walker = RepWalk(vocabulary, **shared, embedding_dropout=dropout, **settings)
    for layer in walker.modules():
        if isinstance(layer, nn.Dropout):
            layer.p = dropout
    # Every edge starts well open, or a far word would get no gradient.
    nn.init.constant_(walker.conv.bias, 1.0)
    nn.init.normal_(walker.conv.relation, std=0.03)
    return OnePass(walker, Heads(vocabulary, walker.channels, HeadsConfig())).to(choose_device())


def fit(
    name: str,
    model: OnePass,
    sentences: Sequence[SentenceLabels],
    validation: Validation,
    syntax: float = 1.0,
    **settings: object,
) -> list[dict[str, object]]:
    """A model whose parser counts for less, the teacher, is validated on spaCy's trees, as it is asked on them."""
    shared = {"epochs": 1, "schedule": "linear", "clip": 1.0, "average": 0.0, "weight_decay": 0.0, "select": "accuracy"}
    task = one_pass_task(model, sentences, partial(validation, model, own_trees=syntax == 1), syntax)
    (HOME / name).mkdir(parents=True, exist_ok=True)
    return Trainer(task, TrainConfig(**shared | settings), World(choose_device()), 0).fit(HOME / name)


def direct(labelled: Sources, validation: Validation) -> OnePass:
    """The default model, from the labels alone."""
    model = new_model(DEFAULT, 0.0)
    fit("direct", model, mixed(labelled, LABELLED_SHARES, 2, 1), validation, lr=2e-3, encoder_lr=1.5e-4)
    return model


def direct_fast(labelled: Sources, validation: Validation) -> OnePass:
    model = new_model(FAST, 0.1)
    fit("direct-fast", model, mixed(labelled, LABELLED_SHARES, 1.5, 2), validation, batch_size=64, lr=3e-3)
    return model


def teacher(labelled: Sources, validation: Validation) -> OnePass:
    model, sentences = new_model(TEACHER, 0.0), mixed(labelled, TEACHER_SHARES, 1, 0)
    fit("teacher", model, sentences, validation, 0.2, batch_size=48, lr=8e-4, encoder_lr=6e-5)
    return model


def teaching(model: OnePass, corpus: Corpus, labelled: Sources) -> Sources:
    sources = {**labelled, **corpus.unlabelled()}
    return {
        name: sentences if name in UNASKED else taught(model, name, sentences) for name, sentences in sources.items()
    }


def default(labelled: Sources, taught: Sources, validation: Validation) -> OnePass:
    model = direct(labelled, validation)
    fit("default", model, mixed(taught, TAUGHT_SHARES, 1.5, 3), validation, lr=1.2e-3, encoder_lr=1.2e-4)
    return model


def fast(labelled: Sources, taught: Sources, validation: Validation) -> OnePass:
    model = direct_fast(labelled, validation)
    fit("fast", model, mixed(taught, TAUGHT_SHARES, 3, 4), validation, batch_size=64, lr=2.5e-3)
    return model
