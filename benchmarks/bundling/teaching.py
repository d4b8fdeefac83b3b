"""The teacher's answers, mixed with what is known of each sentence."""

import math
import pickle
from collections.abc import Sequence

import numpy as np
import torch

from aspectgraph.cache import cached, entry_for
from aspectgraph.devices import choose_device
from aspectgraph.graphs.contexts import NULL
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.models.execution import autocast
from aspectgraph.models.one_pass import CONVENTIONS, OnePass
from aspectgraph.models.tagger import OUTSIDE
from aspectgraph.progress import notice
from aspectgraph.training.sentence_labels import SentenceLabels, TargetLabels, self_labels
from bundling.corpus import MENTIONS, OATS
from bundling.reviews import HOME

# Stars, and the side of a list of pros and cons, are weak labels: how likely each is beside a negative, a neutral and
# a positive target. What looks like a complaint in a five-star review is often a plain fact.
_LIKELIHOODS = {"cons": (4, 1, 0.25), "unhappy": (1.3, 1, 0.5), "happy": (0.2, 1, 1), "pros": (0.25, 1, 4)}
# Only SemEval-2014 and MAMS label mere mentions. Elsewhere, one that no opinion is about gains these odds of `neutral`.
_MERE_MENTION, _KNOWN_DOMAINS = 3.0, (*MENTIONS, "restaurants")
_OPINIONS = CONVENTIONS.index("opinions")
# The teacher is not asked about text that was made by rule, whose labels are sure, nor about what is seldom seen.
_UNASKED = ("written", "joined", *OATS, "aste-rest14", "aste-laptop14")
_TRUE_SHARE = 0.5
_CHUNK = 3000


def _asked(teacher: OnePass, sentences: Sequence[SentenceLabels], least: float) -> list[SentenceLabels]:
    def write(folder: object) -> None:
        with autocast(teacher.repwalk, choose_device(), "auto"):
            (folder / "answers").write_bytes(pickle.dumps(self_labels(teacher, sentences, least=least)))

    asked = [(sentence.parse.words, [target.words for target in sentence.targets]) for sentence in sentences]
    weights = torch.cat([parameter.flatten() for parameter in teacher.heads.parameters()]).sum().item()
    entry = entry_for(HOME / "answers", [weights, least, asked])
    return cached(entry, write, lambda folder: pickle.loads((folder / "answers").read_bytes()))


def _mixed(true: np.ndarray | None, taught: np.ndarray) -> np.ndarray:
    return taught if true is None else _TRUE_SHARE * true + (1 - _TRUE_SHARE) * taught


def weighed(taught: SentenceLabels, name: str) -> SentenceLabels:
    """The teacher's answer, given where the sentence is from. A target that suits it badly is less likely one."""
    marks, implicit, targets = taught.marks.copy(), taught.implicit, []
    for words, label, opinion in taught.targets:
        label = label * np.array(_LIKELIHOODS.get(name, 1), np.float32)
        fit, own = label.sum(), slice(*words)
        if words == NULL:
            implicit = implicit * fit / (implicit * fit + 1 - implicit)
        else:
            marks[own, _OPINIONS, OUTSIDE] = taught.marks[own, _OPINIONS, OUTSIDE] / fit
            if name not in _KNOWN_DOMAINS:
                label[SENTIMENTS.index("neutral")] *= _MERE_MENTION ** taught.marks[own, _OPINIONS, OUTSIDE].min()
        targets.append(TargetLabels(words, label / label.sum(), opinion))
    return SentenceLabels(taught.parse, marks / marks.sum(2, keepdims=True), implicit, targets)


def _blended(true: SentenceLabels, taught: SentenceLabels) -> SentenceLabels:
    known, targets = {target.words: target for target in true.targets}, []
    for words, label, opinion in taught.targets:
        _, true_label, true_opinion = known.get(words, (words, None, None))
        targets.append(TargetLabels(words, _mixed(true_label, label), _mixed(true_opinion, opinion)))
    marks = np.where(true.marks.any(2, keepdims=True), _mixed(true.marks, taught.marks), taught.marks)
    implicit = taught.implicit if math.isnan(true.implicit) else _mixed(true.implicit, taught.implicit)
    return SentenceLabels(true.parse, marks, implicit, targets)


def taught(teacher: OnePass, name: str, sentences: Sequence[SentenceLabels]) -> list[SentenceLabels]:
    """One source's sentences, each as the teacher and the labels together have it."""
    if name in _UNASKED:
        return list(sentences)
    notice(f"Asking the teacher about {len(sentences):,} sentences of {name}")
    is_list = name in ("pros", "cons")
    chunks = (sentences[start : start + _CHUNK] for start in range(0, len(sentences), _CHUNK))
    answers = [answer for chunk in chunks for answer in _asked(teacher, chunk, 0 if is_list else 0.15)]
    blended = [
        _blended(true, weighed(answer, name.partition("@")[0])) for true, answer in zip(sentences, answers, strict=True)
    ]
    # A pro or a con is an opinion, so one that names no target is an implicit one.
    return [
        sentence._replace(implicit=max(sentence.implicit, 0.85))
        if is_list and sentence.marks[:, 1, OUTSIDE].min() > 0.5
        else sentence
        for sentence in blended
    ]
