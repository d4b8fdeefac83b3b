"""One run, from its setup to its result file."""

import json
import shutil
import time
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any
from unittest.mock import patch

import numpy as np

from aspectgraph import Analyzer
from aspectgraph.api.evaluation import evaluate_examples
from aspectgraph.benchmarks.machine import versions
from aspectgraph.datasets.corpus import graded_contexts, store_of, with_parses
from aspectgraph.environment import cache_root
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.matmul import has_int8
from aspectgraph.metrics import score
from aspectgraph.models.registry import module_class
from aspectgraph.models.running import choose_device, logits_of
from aspectgraph.storage import atomic_file
from aspectgraph.training.data import Loader, digest_of, training_data
from aspectgraph.training.distributed import Team
from aspectgraph.training.run import Run
from aspectgraph.training.settings import resolve
from reproduction.plan import SEMEVAL14, Setup

ARTS = dict(zip(SEMEVAL14, ("arts-rest", "arts-laptop"), strict=True))


def _rounded(value: Any) -> Any:
    return json.loads(json.dumps(value), parse_float=lambda text: float(f"{float(text):.5g}"))


def _random_batches(lengths: np.ndarray, _: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    return np.split(rng.permutation(len(lengths)), range(size, len(lengths), size))


def run(setup: Setup, seed: int, device: str) -> None:
    started, kind, given = time.perf_counter(), module_class(setup.arch), dict(setup.settings)
    loader = Loader(Parser(), release=given.get("release"))
    data, test = training_data(loader, setup.dataset), loader.parsed(setup.dataset, "test")
    config, settings = resolve(kind, given.pop("preset", None), given, data.size)
    if setup.all_data:
        data.fit = data.fit + data.val
    if setup.reparse:
        data.fit, data.val, test = (
            with_parses(
                [replace(example, parse=None) for example in part],
                loader.parser,
                cache_root() / "experiments",
            )
            for part in (data.fit, data.val, test)
        )

    def watch(model: Analyzer) -> dict[str, float]:
        # For the best-on-test figure alone. Nothing is selected by it.
        again = loader.parser if config.placeholder else None
        store = store_of(*graded_contexts(test, config.whole_words, again), model.vocabulary)
        logits = logits_of(model.module, store.to(model.device))
        scores = score(logits.softmax(dim=1).numpy(), store.tensors["y"].numpy(), model.labels)
        return {"test_accuracy": scores.accuracy, "test_macro_f1": scores.macro_f1}

    job, folder = (
        Run(kind, settings, config, data, loader.parser, seed),
        cache_root() / "experiments" / setup.path(seed).stem,
    )
    job.claim(folder, resume=True, overwrite=True)
    with patch("aspectgraph.training.loop.plan_batches", _random_batches) if setup.shuffled else nullcontext():
        model = job.execute(Team(choose_device(device)), folder, watch)
    history = [json.loads(line) for line in model.pipeline.metrics.splitlines()]
    scores, best = evaluate_examples(model, test), max(history, key=lambda record: record["test_accuracy"])
    result = {
        "dataset": setup.dataset,
        "arch": setup.arch,
        "seed": seed,
        "settings": asdict(config) | asdict(model.module.config),
        "data_hash": digest_of(data.fit + data.val + test),
        "versions": versions() | {loader.parser.name: loader.parser.meta["version"]},
        "epoch": model.pipeline.training["epoch"],
        "validation": model.pipeline.training["validation"],
        "test": {"n": scores.n, "accuracy": scores.accuracy, "macro_f1": scores.macro_f1},
        "best_on_test": {
            "epoch": best["epoch"],
            "accuracy": best["test_accuracy"],
            "macro_f1": best["test_macro_f1"],
        },
        "by_epoch": {key: [record[key] for record in history] for key in ("val_accuracy", "val_loss", "test_accuracy")},
    }
    if setup.all_data:
        # The validation rows were fitted, so nothing that they select is kept.
        result = {key: value for key, value in result.items() if key not in ("epoch", "validation", "test")}
        result["by_epoch"] = {"test_accuracy": [record["test_accuracy"] for record in history]}
    whole_model = set(setup.settings) <= {"release", "beta", "weight_decay", "preset", "epochs", "lr", "encoder_lr"}
    if whole_model and setup.dataset in ARTS:
        arts = evaluate_examples(model, loader.parsed(ARTS[setup.dataset], "test"))
        result["arts"] = {"accuracy": arts.accuracy, "robustness": arts.robustness}
    if whole_model and setup.arch == "repwalk":
        from reproduction.analyses import analyse

        result["analyses"] = analyse(model, setup.dataset, test, seed)
    if whole_model and setup.dataset in SEMEVAL14 and has_int8(model.device):
        model.module.encoder.use_int8()
        result["test"]["int8_accuracy"] = evaluate_examples(model, test).accuracy
    result["seconds"] = round(time.perf_counter() - started)
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in _rounded(result).items())
    with atomic_file(setup.path(seed)) as temporary:
        temporary.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    shutil.rmtree(folder)
