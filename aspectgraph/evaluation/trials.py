"""A run with a test set, and the table that keeps the results of many."""

from __future__ import annotations

import copy
import json
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout

import aspectgraph
from aspectgraph.cache import digest
from aspectgraph.errors import InputError
from aspectgraph.evaluation.scorer import scores_of
from aspectgraph.graphs.examples import Example
from aspectgraph.models.execution import logits_of
from aspectgraph.pipeline.pipeline import Pipeline
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file
from aspectgraph.training.checkpoint import Record, claim
from aspectgraph.training.data import digest_of
from aspectgraph.training.distributed import World
from aspectgraph.training.run import Run
from aspectgraph.training.settings import all_settings
from aspectgraph.training.tasks import Labelled, labelled_graphs


def _timed_logits(pipeline: Pipeline, test: Labelled) -> tuple[torch.Tensor, float]:
    """The logits, and the seconds that the fastest of three passes took. No pass starts after ten seconds."""
    seconds: list[float] = []
    while len(seconds) < 3 and sum(seconds) < 10:
        started = time.perf_counter()
        logits = logits_of(pipeline.module, test.graphs)
        seconds.append(time.perf_counter() - started)
    return logits, min(seconds)


def _by_epoch(pipeline: Pipeline) -> Record:
    lines = [line for line in map(json.loads, pipeline.metrics.splitlines()) if line["stage"] == "classifier"]
    epochs = list({line["epoch"]: line for line in lines}.values())  # With `validate_every`, the last line of each.
    curves = [key for key in ("val_accuracy", "val_loss", "test_accuracy") if key in epochs[0]]
    record: Record = {"by_epoch": {key: [round(line[key], 5) for line in epochs] for key in curves}}
    if "test_accuracy" in curves:
        best = max(lines, key=lambda line: line["test_accuracy"])
        scores = {key: best[f"test_{key}"] for key in ("accuracy", "macro_f1")}
        record["best_on_test"] = {"epoch": best["epoch"], **scores}
    return record


@dataclass
class Trial:
    """One architecture on one dataset, under any seed.

    Attributes:
        data: The dataset's name in the table.
        arch: The architecture's name there.
        run: The training run, whose seed is replaced.
        test: The examples to score on, which select nothing.
        best_on_test: Score the test set after each epoch too, as some papers do.
    """

    data: str
    arch: str
    run: Run
    test: list[Example]
    best_on_test: bool = False

    @property
    def settings(self) -> Record:
        return all_settings(self.run.kind, self.run.config, self.run.settings)

    def key(self) -> str:
        """Changes with anything that would change a result, but for the seed."""
        run, parses = self.run, [(p.words, p.heads, p.relations, p.tags) for e in self.test if (p := e.parse)]
        setup = [replace(run, seed=0).identity(), self.settings, self.best_on_test, aspectgraph.__version__]
        return digest([setup, [digest_of(part) for part in (run.data.fit, run.data.val, self.test)], parses])

    def _tested(self, pipeline: Pipeline, test: Labelled) -> Record:
        scores, (logits, seconds) = scores_of(pipeline, test), _timed_logits(pipeline, test)
        texts = [example.text for example in self.test for aspect in example.aspects if aspect.is_learnable]
        _, sentence = np.unique(np.array(texts, object), return_inverse=True)
        right = np.bincount(sentence, (logits.argmax(dim=1) == test.labels).numpy())
        return {
            "test": {"n": scores.n, "accuracy": scores.accuracy, "macro_f1": scores.macro_f1},
            "graphs_per_second": round(scores.n / seconds, 1),
            "right_by_sentence": right.astype(int).tolist(),
        }

    def perform(self, seed: int, device: torch.device, folder: Path) -> tuple[Record, Pipeline]:
        """Train, going on from the checkpoints in `folder`, and score."""
        started, run = time.perf_counter(), replace(self.run, seed=seed, base=copy.deepcopy(self.run.base))
        made: list[Labelled] = []

        def test(pipeline: Pipeline) -> Labelled:
            made[:] = made or [labelled_graphs(pipeline, self.test, run.parser)]
            return made[0]

        def watch(pipeline: Pipeline) -> dict[str, float]:
            scores = scores_of(pipeline, test(pipeline))
            return {"test_accuracy": scores.accuracy, "test_macro_f1": scores.macro_f1}

        claim(folder, run.identity(), resume=True, overwrite=True)
        pipeline = run.execute(World(device), folder, watch if self.best_on_test else lambda _: {})
        record = {"data": self.data, "arch": self.arch, "seed": seed, "settings": self.settings, "device": str(device)}
        record |= {key: pipeline.training[key] for key in ("epoch", "validation")}
        record["parameters"] = sum(p.numel() for p in pipeline.module.parameters() if p.requires_grad)
        record |= _by_epoch(pipeline) | self._tested(pipeline, test(pipeline))
        return record | {"seconds": round(time.perf_counter() - started)}, pipeline


@dataclass
class Ledger:
    """A JSON line for each finished run, under its `key`. Several processes may fill one, and so share the work.

    Attributes:
        path: The table.
        scratch: Holds the checkpoints and the locks.
    """

    path: Path
    scratch: Path

    def rows(self) -> dict[str, Record]:
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        try:
            return {row["key"]: row for row in map(json.loads, filter(bytes.strip, lines))}
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.path} is not a table of runs. Move it away, or give another `out=`.") from error

    def _lock(self, name: str, timeout: float = -1) -> FileLock:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return FileLock(self.scratch / f"{name}.lock", timeout=timeout)

    def update(self, changes: dict[str, Record | None]) -> None:
        """Set these rows. `None` forgets a run, with its checkpoints."""
        with self._lock("table"), atomic_file(self.path) as temporary:
            rows = [{"key": key} | row for key, row in (self.rows() | changes).items() if row]
            temporary.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
        for key in changes:
            shutil.rmtree(self.scratch / key, ignore_errors=True)

    def complete(self, jobs: Sequence[tuple[str, str, Callable[[Path], Record]]]) -> None:
        """Do each job (a key, a title and a function of its folder) that has no row.

        A job that another process holds is skipped at first, and waited for at the end.
        """
        for timeout in (0, -1):
            for number, (key, title, job) in enumerate(jobs, 1):
                if key not in self.rows():
                    with suppress(Timeout), self._lock(key, timeout):
                        if key not in self.rows():
                            notice(f"Run {number} of {len(jobs)}: {title}")
                            self.update({key: job(self.scratch / key)})
