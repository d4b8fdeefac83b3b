"""The training runs. Each keeps a checkpoint in the cache after each part of its work, and goes on from there."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from aspectgraph.devices import choose_device
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.vocabulary import SENTIMENTS, Vocabulary
from aspectgraph.models import RepWalk
from aspectgraph.models.one_pass import Heads, HeadsConfig, OnePass
from aspectgraph.pipeline.card import model_card
from aspectgraph.pipeline.folder import load_pipeline, save_pipeline
from aspectgraph.pipeline.hub import BUNDLED_MODELS
from aspectgraph.pipeline.pipeline import OnePassPipeline
from aspectgraph.progress import notice
from aspectgraph.training.distributed import World
from aspectgraph.training.one_pass import loss_of, outputs_of
from aspectgraph.training.sentence_labels import SentenceLabels
from aspectgraph.training.settings import TrainConfig
from aspectgraph.training.trainer import Task, Trainer
from bundling.corpus import CREDITS, DMASTE, MEMD, OATS
from bundling.reviews import HOME
from bundling.validation import Validation, calibrate

Sources = Mapping[str, Sequence[SentenceLabels]]
TEACHER = "pieces:FacebookAI/roberta-large"
# For each model, its rounds through the sources and the trainer's settings. A GPU makes them anew; a CPU goes on from
# the stored weights.
ON_GPU = {
    "teacher": (3, {"batch_size": 96, "lr": 5e-4, "encoder_lr": 2.5e-5}),
    "bundled": (8, {"batch_size": 384, "lr": 1.5e-3, "encoder_lr": 2.5e-4}),
    "bundled-fast": (12, {"batch_size": 512, "lr": 3e-3}),
}
ON_CPU = {
    "bundled": (1.4, {"batch_size": 64, "lr": 7e-4, "encoder_lr": 9e-5}),
    "bundled-fast": (1.6, {"batch_size": 96, "lr": 1.5e-3}),
}
_PARTS = 10

# How often a sentence of each labelled source is seen in a round: one without a complaint, and one with.
LABELLED_SHARES = {
    "rest14": (3, 3),
    "laptop14": (3, 3),
    "mams": (1.6, 1.6),
    **dict.fromkeys(MEMD, (1.8, 3.6)),
    **dict.fromkeys((*DMASTE, "dmaste-pairs"), (0.5, 1.5)),
    **dict.fromkeys(OATS, (0.4, 1.3)),
    **dict.fromkeys(("aste-rest14", "aste-laptop14", "rest16", "web-services"), (0.7, 1.4)),
    **dict.fromkeys(("roast-phones", "twitter", "apps", "pros and cons"), (0.4, 0.8)),
    **dict.fromkeys(("written", "joined"), (0.9, 0.9)),
}
UNLABELLED_SHARES = (0.55, 0.65)
# What a saved copy of a bundled model must still say of itself.
CAUTIONS = [
    "This is one of the models that come with aspectgraph. It also learned from model-labelled sentences and "
    "model-written patterns, so its scores don't compare with published ones.",
    "It reads one sentence at a time, is weakest on neutral mentions, and can misread idioms and sarcasm.",
    "Most of its data comes without stated terms, so check with the data's authors before commercial use.",
]


def drawn(source: Sequence[SentenceLabels], shares: Sequence[float], rng: Random) -> list[SentenceLabels]:
    """Each sentence as often as its share says: the first if it has no complaint, and the second if it has."""
    sentences = []
    for sentence in source:
        complains = any(SENTIMENTS[target.label.argmax()] == "negative" for target in sentence.targets)
        sentences += [sentence] * int(shares[complains] + rng.random())
    return sentences


def stored_model(name: str) -> OnePass:
    """A bundled model as it is stored. Its encoder reads wordpieces, so its vocabulary needs no words."""
    model = load_pipeline(BUNDLED_MODELS[name]).finder
    ids = model.repwalk.vocabulary
    model.repwalk.vocabulary = Vocabulary((), ids.tags, ids.relations)
    return model.to(choose_device())


def repwalk_like(like: RepWalk, **changes: object) -> RepWalk:
    settings = asdict(like.config) | changes
    return RepWalk(
        like.vocabulary, **{key: settings[key] for key in settings.keys() - RepWalk._unused_settings(settings)}
    )


def new_model(name: str) -> OnePass:
    """An untrained model of the shape of a stored one, or the teacher."""
    torch.manual_seed(0)
    like = stored_model("bundled" if name == "teacher" else name).repwalk
    repwalk = repwalk_like(like, encoder=TEACHER if name == "teacher" else like.config.encoder)
    # Every edge starts well open, or a far word would get no gradient.
    nn.init.constant_(repwalk.conv.bias, 1.0)
    nn.init.normal_(repwalk.conv.relation, std=0.03)
    return OnePass(repwalk, Heads(repwalk.vocabulary, repwalk.channels, HeadsConfig())).to(choose_device())


def fit(
    name: str,
    model: OnePass,
    sentences: Sequence[SentenceLabels],
    loss: Callable[[list[SentenceLabels]], Tensor],
    validate: Callable[[], dict[str, float]] | None,
    parts: int = _PARTS,
    **settings: float,
) -> None:
    """One pass over shuffled sentences. It keeps the weights of the part that validates best, or else the last."""
    sentences = sorted(sentences[: len(sentences) // parts * parts], key=lambda sentence: len(sentence.parse))

    def loss_of_items(items: np.ndarray) -> Tensor:
        """The trainer's epochs are the parts, which take the sentences of each length in turn."""
        return loss([sentences[item * parts + len(trainer.history)] for item in items])

    lengths = np.array([len(sentence.parse) for sentence in sentences[::parts]])
    validate = validate or (lambda: {"val_merit": len(trainer.history)})
    task = Task(name, model, lengths, np.arange(len(lengths)), loss_of_items, validate, "val_merit")
    shared = {"schedule": "linear", "clip": 1.0, "average": 0.0, "weight_decay": 0.0, "select": "accuracy"}
    trainer = Trainer(task, TrainConfig(parts, parts, **shared, **settings), World(choose_device()), 0)
    (folder := HOME / "runs" / f"{name}-{model.device.type}-{len(sentences)}").mkdir(parents=True, exist_ok=True)
    trainer.fit(folder)


def fit_english(
    name: str, model: OnePass, sources: Sources, validation: Validation, rounds: float, settings: Mapping[str, float]
) -> OnePass:
    """The teacher's parser counts for little: it is asked, and so validated, on spaCy's trees."""
    rng, sentences, is_teacher = Random(0), [], name == "teacher"
    for source, own in sources.items():
        sentences += drawn(own, [rounds * share for share in LABELLED_SHARES.get(source, UNLABELLED_SHARES)], rng)
    Random(0).shuffle(sentences)

    def loss(batch: list[SentenceLabels]) -> Tensor:
        return loss_of(model, outputs_of(model, batch), batch, syntax=0.2 if is_teacher else 1.0)

    fit(name, model, sentences, loss, lambda: validation(model, own_trees=not is_teacher), **settings)
    return model


def finished(model: OnePass, validation: Validation, **record: object) -> OnePassPipeline:
    """The model, calibrated, and with its card. The keywords add to the record of its training."""
    repwalk = model.repwalk
    pipeline = OnePassPipeline(repwalk, repwalk.vocabulary, Parser().description, whole_words=0, heads=model.heads)
    pipeline.temperature = calibrate(model, validation)
    pipeline.training = {"data": CREDITS, "validation": validation(model), **record}
    pipeline.card = model_card(pipeline, CAUTIONS)
    return pipeline


def save_if_better(name: str, model: OnePass, validation: Validation) -> None:
    """Replace the stored model, unless that validates as well as this one."""
    pipeline, stored = finished(model, validation), validation(stored_model(name))
    for key, score in (scores := pipeline.training["validation"]).items():
        notice(f"{name} {key}: {stored[key]:.4f} as stored, {score:.4f} now")
    if scores["val_merit"] > stored["val_merit"]:
        save_pipeline(pipeline, BUNDLED_MODELS[name], compact=True)
