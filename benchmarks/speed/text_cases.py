"""The comparisons that start from raw text."""

import csv
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice

from torch import nn

from aspectgraph.benchmarks.baselines import PairBaseline
from aspectgraph.benchmarks.cases import Case
from aspectgraph.benchmarks.timing import Pass, median_rate
from aspectgraph.benchmarks.workload import Workload
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.inference.analyzer import Analyzer, load
from aspectgraph.models import SAGCN, PairClassifier
from aspectgraph.models.config import PRESETS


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
