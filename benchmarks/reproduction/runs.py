"""One run: a trial of `aspectgraph compare`, with what the papers measure besides."""

import json
import shutil
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from torch import Tensor

from aspectgraph import Analyzer, evaluate
from aspectgraph.benchmarks.machine import versions
from aspectgraph.datasets.corpus import with_parses
from aspectgraph.datasets.splits import sentence_hash
from aspectgraph.devices import choose_device
from aspectgraph.evaluation.comparison import plan_trial
from aspectgraph.evaluation.scorer import evaluate_examples
from aspectgraph.models.kernels.matmul import has_int8
from aspectgraph.training.data import digest_of, has_grades
from aspectgraph.training.trainer import Trainer
from reproduction.analyses import analyse
from reproduction.plan import LEDGER, SEMEVAL14, Setup

ARTS = dict(zip(SEMEVAL14, ("arts-rest", "arts-laptop"), strict=True))
_OF_A_WHOLE_MODEL = {"release", "beta", "weight_decay", "preset", "recipe", "epochs", "lr", "encoder_lr"}


def _random_batches(lengths: np.ndarray, _: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.split(rng.permutation(len(lengths)), range(size, len(lengths), size))


def _watching(accuracies: list[float]) -> AbstractContextManager[object]:
    """Collect the test accuracy after every fifth update."""
    step = Trainer.step

    def watched(trainer: Trainer, batch: object, weight: float) -> Tensor:
        loss = step(trainer, batch, weight=weight)
        if trainer.schedule.last_epoch % 5 == 0:
            accuracies.append(trainer.task.validate()["test_accuracy"])
            trainer.task.module.train()
        return loss

    return patch.object(Trainer, "step", watched)


def run(setup: Setup, seed: int, device: str, folder: Path) -> dict[str, Any]:
    trial = plan_trial(setup.dataset, setup.arch, setup.dataset, best_on_test=True, arch=setup.arch, **setup.keywords)
    data, parser = trial.run.data, trial.run.parser
    if setup.all_data:
        data.fit = data.fit + data.val
    if setup.folded:
        both = data.fit + data.val
        data.fit, data.val = ([e for e in both if (sentence_hash(e.text) % 3 == seed) == out] for out in (False, True))
        trial.test, trial.best_on_test = [next(e for e in data.val if has_grades([e]))], False
    if setup.reparse:
        data.fit, data.val, trial.test = (
            with_parses([replace(example, parse=None) for example in part], parser, LEDGER.scratch)
            for part in (data.fit, data.val, trial.test)
        )
    accuracies: list[float] = []
    with ExitStack() as changes:
        if setup.shuffled:
            changes.enter_context(patch("aspectgraph.training.trainer.plan_batches", _random_batches))
        if setup.often:
            shutil.rmtree(folder, ignore_errors=True)  # A checkpoint lacks the accuracies.
            changes.enter_context(_watching(accuracies))
        result, pipeline = trial.perform(seed, choose_device(device), folder)
    if accuracies:
        result["best_on_test"]["often"] = max(accuracies)
    result["data_hash"] = digest_of(data.fit + data.val + trial.test)
    result["versions"] = versions() | {parser.name: parser.meta["version"]}
    if setup.all_data:
        # The validation rows were fitted, so nothing that they select is kept.
        result = {key: result[key] for key in result if key not in ("epoch", "validation", "test", "right_by_sentence")}
        result["by_epoch"] = {"test_accuracy": result["by_epoch"]["test_accuracy"]}
    elif setup.folded:
        result = {key: result[key] for key in result if key not in ("test", "right_by_sentence", "graphs_per_second")}
    elif set(setup.settings) <= _OF_A_WHOLE_MODEL:
        model = Analyzer(pipeline, device, parser)
        if setup.dataset in ARTS:
            arts = evaluate(model, ARTS[setup.dataset])
            result["arts"] = {"accuracy": arts.accuracy, "robustness": arts.robustness}
        if setup.arch == "repwalk":
            result["analyses"] = analyse(model, setup.dataset, trial.test, seed)
        if setup.dataset in SEMEVAL14 and has_int8(model.device):
            model.module.encoder.use_int8()
            result["test"]["int8_accuracy"] = evaluate_examples(model, trial.test).accuracy
    return json.loads(json.dumps(result), parse_float=lambda text: float(f"{float(text):.5g}"))
