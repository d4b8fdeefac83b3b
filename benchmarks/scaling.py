"""Peak memory and speed of `aspectgraph predict` on a short and a long file of distinct sentences."""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
import torch

from aspectgraph.benchmarks.machine import machine
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.training.data import Loader


def write_sentences(path: Path, count: int) -> None:
    """Rest14's sentences, each ending in a word never seen before: the worst case for spaCy's string store."""
    texts = [example.text for example in Loader(Parser()).read("rest14", "train")]
    letters = np.random.default_rng(0).integers(ord("a"), ord("z") + 1, (count, 8), np.uint8)
    rows = (
        [f"{text} {word.tobytes().decode()}"] for text, word in zip(islice(cycle(texts), count), letters, strict=True)
    )
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([["text"], *rows])


def run(count: int) -> tuple[float, float]:
    """The command's seconds, and the most megabytes that it and its workers held together."""
    with tempfile.TemporaryDirectory() as scratch:
        write_sentences(Path(scratch, "in.csv"), count)
        started, peak = time.perf_counter(), 0
        command = ["aspectgraph", "predict", "in.csv", "-o", "out.csv", "--model", "bundled-fast"]
        process = psutil.Popen([sys.executable, "-m", *command], cwd=scratch)
        while process.poll() is None:
            with suppress(psutil.Error):
                # The proportional set size counts a page that the workers share once.
                peak = max(peak, sum(p.memory_full_info().pss for p in [process, *process.children()]))
            with suppress(psutil.TimeoutExpired):
                process.wait(1)
        if not Path(scratch, "out.csv").exists():
            raise subprocess.CalledProcessError(1, process.args)
        return time.perf_counter() - started, peak / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    # The short run goes before and after the long one, since a shared host's speed drifts.
    parser.add_argument("--sizes", type=int, nargs="+", default=[50_000, 500_000, 50_000])
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    start_up, _ = run(1)
    results = {"machine": machine(torch.device("cpu")), "start_up_seconds": start_up, "runs": []}
    for count in arguments.sizes:
        seconds, peak = run(count)
        results["runs"].append({"sentences": count, "seconds": seconds, "per_second": count / seconds, "peak_mb": peak})
        print(f"{count:,} sentences: {seconds:.0f} s, {count / seconds:,.0f} a second, peak {peak:,.0f} MB", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
