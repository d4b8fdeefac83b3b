"""The teacher: SA-GCN on RoBERTa-base, trained as briefly as two CPU cores ask."""

from dataclasses import replace
from pathlib import Path

from aspectgraph.datasets.splits import apart_from, sentence_hash
from aspectgraph.environment import cache_root
from aspectgraph.models import SAGCN
from aspectgraph.training.data import Loader, training_data
from aspectgraph.training.run import Run
from aspectgraph.training.settings import resolve

SETTINGS = {
    "encoder": "FacebookAI/roberta-base",
    "freeze_layers": 6,
    "encoder_lr": 5e-5,
    "lr": 5e-4,
    "epochs": 2,
    "select": "loss",
    "whole_words": 0,
}
# Some of MAMS, whose sentences all hold differing opinions, teaches it to mind the aspect.
ONE_MAMS_SENTENCE_IN = 9


def train_teacher(loader: Loader, held: set[str]) -> Path:
    data, mams = training_data(loader, ["rest14", "laptop14"]), training_data(loader, "mams")
    fit = data.fit + [example for example in mams.fit if sentence_hash(example.text) % ONE_MAMS_SENTENCE_IN == 0]
    data = replace(data, fit=apart_from(fit, held), credits=data.credits | mams.credits)
    config, settings = resolve(SAGCN, None, SETTINGS)
    folder = cache_root() / "bundled" / "teacher"
    Run(SAGCN, settings, config, data, loader.parser).finish(folder, "auto", resume=True, overwrite=True)
    return folder
