"""The teacher's answers, mixed with what is known of each sentence."""

import math
import pickle
from collections.abc import Sequence

import numpy as np
import torch

from aspectgraph.cache import cached, entry_for
from aspectgraph.models.one_pass.decoding import OUTSIDE
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.models.running import autocast, choose_device
from aspectgraph.progress import notice
from aspectgraph.training.lessons import Lesson, Target, answered
from bundling.corpus import HOME

# Stars, and the side of a list of pros and cons, are weak labels: they multiply the odds of a complaint.
_LEANINGS = {"cons": 4.0, "unhappy": 1.6, "happy": 1 / 1.6, "pros": 1 / 4.0}
_TRUE_SHARE = 0.5
_CHUNK = 3000


def _asked(teacher: OnePass, lessons: Sequence[Lesson], least: float) -> list[Lesson]:
    def write(folder: object) -> None:
        with autocast(teacher, choose_device(), "auto"):
            (folder / "answers").write_bytes(pickle.dumps(answered(teacher, lessons, least=least)))

    asked = [(lesson.parse.words, [target.words for target in lesson.targets]) for lesson in lessons]
    weights = torch.cat([parameter.flatten() for parameter in teacher.heads.parameters()]).sum().item()
    entry = entry_for(HOME / "answers", [weights, least, asked])
    return cached(entry, write, lambda folder: pickle.loads((folder / "answers").read_bytes()))


def _mixed(true: np.ndarray | None, taught: np.ndarray) -> np.ndarray:
    return taught if true is None else _TRUE_SHARE * true + (1 - _TRUE_SHARE) * taught


def _blended(true: Lesson, taught: Lesson, leaning: float) -> Lesson:
    known, targets = {target.words: target for target in true.targets}, []
    for words, label, opinion in taught.targets:
        label = label * np.array([leaning, 1, 1 / leaning], np.float32)
        _, true_label, true_opinion = known.get(words, (words, None, None))
        targets.append(Target(words, _mixed(true_label, label / label.sum()), _mixed(true_opinion, opinion)))
    marks = np.where(true.marks.any(2, keepdims=True), _mixed(true.marks, taught.marks), taught.marks)
    implicit = taught.implicit if math.isnan(true.implicit) else _mixed(true.implicit, taught.implicit)
    return Lesson(true.parse, marks, implicit, targets)


def taught(teacher: OnePass, name: str, lessons: Sequence[Lesson]) -> list[Lesson]:
    """One source's lessons, each as the teacher and the labels together have it."""
    notice(f"Asking the teacher about {len(lessons):,} sentences of {name}")
    is_list, leaning = name in ("pros", "cons"), _LEANINGS.get(name, 1.0)
    chunks = (lessons[start : start + _CHUNK] for start in range(0, len(lessons), _CHUNK))
    answers = [answer for chunk in chunks for answer in _asked(teacher, chunk, 0 if is_list else 0.15)]
    blended = [_blended(true, answer, leaning) for true, answer in zip(lessons, answers, strict=True)]
    # A pro or a con is an opinion, so one that names no target is an implicit one.
    return [
        lesson._replace(implicit=max(lesson.implicit, 0.85))
        if is_list and lesson.marks[:, 1, OUTSIDE].min() > 0.5
        else lesson
        for lesson in blended
    ]
