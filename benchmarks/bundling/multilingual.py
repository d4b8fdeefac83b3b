"""Making `multilingual`: `bundled` teaches another encoder, which also learns from M-ABSA's translations.

The new model takes over the teacher's heads, and so must give each word the teacher's features. Those are hundreds of
labels a word, and teach far faster than the answers alone.
"""

import json
from functools import partial
from random import Random

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from aspectgraph.datasets.catalog import CATALOG
from aspectgraph.devices import choose_device
from aspectgraph.graphs.layout import to_device
from aspectgraph.models.encoders.pieces import TokenIds
from aspectgraph.models.one_pass import HeadOutputs, OnePass
from aspectgraph.pipeline.folder import CONFIG, ENCODER, WEIGHTS, save_pipeline
from aspectgraph.pipeline.multilingual import LANGUAGES, OWN_PART, REPOSITORY, SHA256, TOKENIZER
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.storage import sha256_of
from aspectgraph.training.one_pass import loss_of, mean_where, outputs_of
from aspectgraph.training.sentence_labels import SentenceLabels
from bundling.corpus import CREDITS, DMASTE, MEMD, MENTIONS, OATS, Corpus
from bundling.stages import drawn, finished, fit, repwalk_like, stored_model
from bundling.teacher import taught
from bundling.translations import TRANSLATED, features_of, translations
from bundling.validation import Validation

_FROZEN_LAYERS = 5
_SETTINGS = {"parts": 20, "batch_size": 32, "lr": 4e-4, "encoder_lr": 2e-4}
_FEATURES_WEIGHT = 4.0
# The map to the teacher's features starts as a ridge regression, on so many sentences.
_MAP_SENTENCES, _RIDGE = 500, 0.1
# A processor has time for one in four of the labelled texts, and for few unlabelled ones of each kind.
CORPUS_STEP, _UNLABELLED = 4, 200
# As in `stages.py`. M-ABSA's English repeats much of OATS and ROAST.
_SHARES = {
    **dict.fromkeys(MEMD, (1.1, 1.7)),
    **dict.fromkeys(MENTIONS, (1.2, 1.2)),
    **dict.fromkeys((*OATS, "roast-phones", "twitter"), (0.05, 0.15)),
    **dict.fromkeys((*DMASTE, "dmaste-pairs", "aste-rest14", "aste-laptop14", "rest16"), (0.35, 0.7)),
    **dict.fromkeys(("web-services", "apps", "pros and cons", "mabsa-en"), (0.35, 0.7)),
    **{f"mabsa-{language}": (1, 1) for language in TRANSLATED},
}
_OTHER_SHARES = (0.7, 0.9)
RECORD = {"data": CREDITS | {"M-ABSA": CATALOG["mabsa-en"].credit}, "languages": LANGUAGES}


class Student(OnePass):
    """A new encoder under the heads and the walk of `like`, with a linear map between them."""

    def __init__(self, like: OnePass, encoder: str, frozen_layers: int) -> None:
        repwalk = repwalk_like(like.repwalk, encoder=f"pieces-multilingual:{encoder}", freeze_layers=frozen_layers)
        repwalk.conv, repwalk.classifier = like.repwalk.conv, like.repwalk.classifier
        super().__init__(repwalk, like.heads)
        self.map = nn.Linear(repwalk.channels, repwalk.channels, bias=False)
        for module in self.modules():
            if isinstance(module, nn.Dropout):  # Few sentences are seen twice.
                module.p = 0

    def encode(self, sentences: TokenIds) -> HeadOutputs:
        return self.heads(self.map(self.encoder.encode(sentences)), sentences.lengths)

    @torch.no_grad()
    def start_map(self, sentences: list[SentenceLabels]) -> None:
        x = torch.from_numpy(np.concatenate(features_of(self.encoder, sentences)))
        wanted, gram = torch.from_numpy(np.concatenate([s.features for s in sentences])).float(), x.T @ x
        ridge = _RIDGE * gram.diagonal().mean() * torch.eye(len(gram))
        self.map.weight.copy_(torch.linalg.solve(gram + ridge, x.T @ wanted).T)

    @torch.no_grad()
    def without_map(self) -> OnePass:
        """An ordinary model with the same answers. All that reads the features is linear, and takes the map in."""
        repwalk, matrix = self.repwalk, self.map.weight
        for weight in (self.heads.hidden.weight, repwalk.classifier.weight.view(-1, repwalk.channels)):
            weight.copy_(weight @ matrix)
        repwalk.conv.weight.copy_(torch.einsum("oi,ohr->ihr", matrix, repwalk.conv.weight))
        return OnePass(repwalk, self.heads)


def student_loss(student: Student, sentences: list[SentenceLabels]) -> Tensor:
    outputs = outputs_of(student, sentences)
    wanted = to_device(np.concatenate([sentence.features for sentence in sentences], dtype=np.float32), student.device)
    missed = (outputs.x[: len(wanted)] - wanted).square().sum(1) / wanted.square().sum(1).clamp_min(1)
    return loss_of(student, outputs, sentences) + _FEATURES_WEIGHT * mean_where(missed, wanted.any(1))


def _sentences(corpus: Corpus, new_student: partial[Student]) -> list[SentenceLabels]:
    teacher, sentences, rng = stored_model("bundled"), [], Random(0)
    for name, source in (corpus.labelled() | corpus.unlabelled(_UNLABELLED)).items():
        chosen = drawn(source, _SHARES.get(name, _OTHER_SHARES), rng)
        distinct = {id(sentence): sentence for sentence in chosen}
        answers = dict(zip(distinct, taught(teacher, name, list(distinct.values()), features=True), strict=True))
        sentences += [answers[id(sentence)] for sentence in chosen]
    # The lowest layers are enough to match the words of two languages.
    aligner, rng = new_student().encoder.to(choose_device()), Random(0)
    del aligner.transformer.encoder.layer[_FROZEN_LAYERS:]
    for name, source in translations(corpus, teacher, aligner).items():
        sentences += drawn(source, _SHARES[name], rng)
    Random(0).shuffle(sentences)
    return sentences


def save_own_part(pipeline: Pipeline) -> None:
    """Save the model without what the Hub has: the weights that were not trained, and the tokenizer."""
    save_pipeline(pipeline, OWN_PART, compact=True)
    frozen = {name for name, weight in pipeline.parts.named_parameters() if not weight.requires_grad}
    stored = load_file(OWN_PART / WEIGHTS)
    trained = {name: tensor.clone() for name, tensor in stored.items() if name.partition(":")[0] not in frozen}
    del stored
    save_file(trained, OWN_PART / WEIGHTS)
    (OWN_PART / ENCODER / TOKENIZER).unlink()
    config = json.loads((OWN_PART / CONFIG).read_bytes()) | {"weights_sha256": sha256_of(OWN_PART / WEIGHTS)}
    config["encoder_sha256"][f"{ENCODER}/{TOKENIZER}"] = SHA256[TOKENIZER]
    (OWN_PART / CONFIG).write_text(json.dumps(config, indent=1) + "\n")


def train_multilingual() -> None:
    corpus, new_student = Corpus(CORPUS_STEP), partial(Student, stored_model("bundled"), REPOSITORY, _FROZEN_LAYERS)
    sentences, student = _sentences(corpus, new_student), new_student().to(choose_device())
    student.start_map([sentence for sentence in sentences if sentence.has_tree][:_MAP_SENTENCES])
    fit("multilingual", student, sentences, partial(student_loss, student), None, **_SETTINGS)
    save_own_part(finished(student.without_map(), Validation(corpus), **RECORD))
