"""The teacher's answers, mixed with what is known of each sentence."""

import math
from collections.abc import Sequence

import numpy as np

from aspectgraph.graphs.contexts import NULL
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.models.execution import autocast
from aspectgraph.models.one_pass import CONVENTIONS, OnePass
from aspectgraph.models.tagger import OUTSIDE
from aspectgraph.progress import notice
from aspectgraph.training.sentence_labels import SentenceLabels, TargetLabels, self_labels
from bundling.corpus import MENTIONS

# Stars, and the side of a list of pros and cons, are weak labels: how likely each is beside a negative, a neutral and
# a positive target. What looks like a complaint in a five-star review is often a plain fact.
_LIKELIHOODS = {"cons": (4, 1, 0.25), "unhappy": (1.3, 1, 0.5), "happy": (0.2, 1, 1), "pros": (0.25, 1, 4)}
# Only SemEval-2014 and MAMS label mere mentions. Elsewhere, one that no opinion is about gains these odds of `neutral`.
_MERE_MENTION, _KNOWN_DOMAINS = 3.0, (*MENTIONS, "restaurants")
_OPINIONS = CONVENTIONS.index("opinions")
_TRUE_SHARE = 0.5


def mixed(true: np.ndarray | None, taught: np.ndarray) -> np.ndarray:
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
    return taught._replace(marks=marks / marks.sum(2, keepdims=True), implicit=implicit, targets=targets)


def _blended(true: SentenceLabels, taught: SentenceLabels) -> SentenceLabels:
    known, targets = {target.words: target for target in true.targets}, []
    for words, label, opinion in taught.targets:
        _, true_label, true_opinion = known.get(words, (words, None, None))
        targets.append(TargetLabels(words, mixed(true_label, label), mixed(true_opinion, opinion)))
    marks = np.where(true.marks.any(2, keepdims=True), mixed(true.marks, taught.marks), taught.marks)
    implicit = taught.implicit if math.isnan(true.implicit) else mixed(true.implicit, taught.implicit)
    return taught._replace(marks=marks, implicit=implicit, targets=targets)


def taught(
    teacher: OnePass, name: str, sentences: Sequence[SentenceLabels], *, features: bool = False
) -> list[SentenceLabels]:
    """One source's sentences, each as the teacher and the labels together have it."""
    notice(f"Asking the teacher about {len(sentences):,} sentences of {name}")
    is_list = name in ("pros", "cons")
    with autocast(teacher.repwalk, teacher.device, "auto"):
        answers = self_labels(teacher, sentences, least=0 if is_list else 0.15, features=features)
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
