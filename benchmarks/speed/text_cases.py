"""The comparisons that start from raw text."""

import csv
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from statistics import median
from typing import Any

import torch
from torch import nn

from aspectgraph.benchmarks.baselines import PairBaseline
from aspectgraph.benchmarks.cases import Case
from aspectgraph.benchmarks.timing import Pass, median_rate
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.datasets.catalog import load_split
from aspectgraph.datasets.splits import sentence_hash
from aspectgraph.environment import cache_root
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.models import SAGCN, PairClassifier
from aspectgraph.models.config import PRESETS
from aspectgraph.text.splitter import split

_DATASETS = ("dmaste-electronics", "dmaste-home", "dmaste-fashion", "dmaste-beauty")
_NETWORK = ("encode", "trees", "targets", "has_implicit", "has_opinion", "walk")


class _TimedNetwork:
    """Stands in for a one-pass network in an engine, and adds up the processor time of the calls to it."""

    def __init__(self, network: Any) -> None:
        self.network, self.seconds = network, 0.0

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self.network, name)
        return partial(self._timed, attribute) if name in _NETWORK else attribute

    def _timed(self, method: Callable[..., Any], *arguments: Any) -> Any:
        started, result = time.thread_time(), method(*arguments)
        self.seconds += time.thread_time() - started
        return result


def text_host(work: Workload) -> dict[str, Any]:
    """Microseconds of processor time a sentence, outside the network: what limits a GPU's rate on raw text.

    It is `pipe` with `bundled-fast`, on whole reviews that it has not met before.
    """
    reviews = [e.text for name in _DATASETS for e in load_split(cache_root() / "datasets", name, "train")]
    reviews = sorted(set(reviews), key=sentence_hash)[: 40 if work.quick else None]
    model, passes = load("bundled-fast", device=work.device), min(work.repeats, 3)
    tokenizer: Any = model.module.get_submodule("encoder").tokenizer
    engine: Any = model.predictor.engine
    engine.batches.model = network = _TimedNetwork(engine.model)

    def outside_network(texts: list[str], workers: int) -> float:
        model.predictor.runs_in_main_process = bool(workers) or work.device.type != "cpu"
        started, network.seconds, threads = time.process_time(), 0.0, torch.get_num_threads()
        torch.set_num_threads(1)  # Otherwise part of the network's time is on other threads.
        try:
            deque(model.pipe(texts, workers=workers), maxlen=0)
        finally:
            torch.set_num_threads(threads)
        return time.process_time() - started - network.seconds

    def tokenizing(texts: list[str]) -> float:
        started = time.process_time()
        for text in texts:
            tokenizer.encode(text)
        return time.process_time() - started

    found: dict[str, list[float]] = {"ours": [], "ours_main": [], "baseline": []}
    for number in range(passes + 1):  # The first warms up.
        texts = reviews[number :: passes + 1]
        # The main process keeps nothing between passes, and on few reviews it would mostly be timed forking.
        timed = outside_network(texts, 0), outside_network(reviews, 2), tokenizing(texts)
        for costs, seconds, read in zip(found.values(), timed, (texts, reviews, texts), strict=True):
            costs += [1e6 * seconds / (len(split(read).sentence_ptr) - 1)] * (number > 0)
    record: dict[str, Any] = {name: median(rates) for name, rates in found.items()}
    record |= {f"{name}_range": [min(rates), max(rates)] for name, rates in found.items()}
    return record | {"ratio": record["baseline"] / record["ours"], "unit": "microseconds a sentence", "passes": passes}


def _piping(work: Workload, model: Analyzer, every: int = 1) -> Pass:
    return lambda: sum(map(len, model.pipe(work.raw_pairs[::every])))


def text_to_label(work: Workload, name: str = "bundled-fast", every: int = 1) -> Case:
    bert, size = PairBaseline(work.bert, work.device), 16 * work.scale
    pairs = [(text, text[start:end]) for text, spans in work.raw_pairs for start, end in spans]
    batches = bert.sample(pairs, size, 6 * work.scale)

    def baseline() -> int:
        return sum(len(bert(bert.encode(batch)).tolist()) for batch in batches)

    return Case(lambda _: _piping(work, load(name, device=work.device), every), {size: baseline}, slow=True)


def predict_command(work: Workload) -> Case:
    """The whole command, start-up and files included, against `pipe` with the same model."""
    sentences = islice(cycle(work.raw_pairs), 50 if work.quick else 20_000)
    # A number at the end makes each sentence distinct, so that none is parsed for free.
    rows = [(f"{text} {i}", text[a:b], a, b) for i, (text, spans) in enumerate(sentences) for a, b in spans]
    with (work.scratch / "in.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([("text", "aspect", "start", "end"), *rows])
    command = [sys.executable, "-m", "aspectgraph", "predict", "in.csv", "-o", "out.csv", "--device", str(work.device)]
    command += ["--model", "bundled-fast"]

    def run() -> int:
        subprocess.run(command, cwd=work.scratch, check=True, capture_output=True)
        (work.scratch / "out.csv").unlink()
        return len(rows)

    return Case(lambda _: run, {0: _piping(work, load("bundled-fast", device=work.device))}, slow=True)


def model_rates(work: Workload) -> dict[str, float]:
    """Aspects per second. Speed doesn't depend on the weights' values, so only the bundled models are trained."""
    parser, small = Parser(), work.bert if work.quick else PRESETS["small"]["encoder"]

    def untrained(module: nn.Module) -> Analyzer:
        return Analyzer.from_module(module.to(work.device), parser)

    def rate(model: Analyzer, every: int = 1) -> float:
        return median_rate(_piping(work, model, every), work.device, min(work.repeats, 3))

    return {
        "bundled": rate(load(device=work.device), 4),
        "bundled-fast": rate(load("bundled-fast", device=work.device)),
        "RepWalk": rate(untrained(work.repwalk())),
        "SA-GCN, small": rate(untrained(SAGCN(work.vocabulary, encoder=small)), 10),
        "No graph, small": rate(untrained(PairClassifier(work.vocabulary, encoder=small)), 10),
        "SA-GCN, BERT-base": rate(untrained(SAGCN(work.vocabulary, encoder=work.bert)), 40),
    }


TEXT_CASES: dict[str, Callable[[Workload], Case]] = {
    "text-to-label": text_to_label,
    "text-to-label-default": partial(text_to_label, name="bundled", every=4),
    "predict-command": predict_command,
}
