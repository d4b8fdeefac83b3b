"""The case `text-host`: what `bundled-fast` costs outside its network. That is what limits a GPU's rate on raw text."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import Any
from unittest import mock

import torch

from aspectgraph.benchmarks.workload import Workload
from aspectgraph.datasets.catalog import load_split
from aspectgraph.datasets.splits import sentence_hash
from aspectgraph.environment import cache_root
from aspectgraph.inference.analyzer import load
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.text.splitter import split

_DATASETS = ("dmaste-electronics", "dmaste-home", "dmaste-fashion", "dmaste-beauty")
_NETWORK = ("encode", "trees", "given_trees", "targets", "implicit", "has_opinion", "walk")


@contextmanager
def _timing_the_network(seconds: list[float]) -> Iterator[None]:
    """Add the processor time of each call of the network to the list."""

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started, result = time.thread_time(), method(*arguments)
            seconds.append(time.thread_time() - started)
            return result

        return call

    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        for name in _NETWORK:
            stack.enter_context(mock.patch.object(OnePass, name, timed(getattr(OnePass, name))))
        yield


def text_host(work: Workload) -> dict[str, Any]:
    """Microseconds of processor time a sentence, in `pipe` on whole reviews that it has not met before."""
    reviews = [e.text for name in _DATASETS for e in load_split(cache_root() / "datasets", name, "train")]
    reviews = sorted(set(reviews), key=sentence_hash)[: 40 if work.quick else None]
    model, passes = load("bundled-fast", device=work.device), min(work.repeats, 3)
    tokenizer: Any = model.module.get_submodule("encoder").tokenizer

    def outside_network(texts: list[str], workers: int) -> float:
        model.predictor.runs_in_main_process = bool(workers) or work.device.type != "cpu"
        network: list[float] = []
        with _timing_the_network(network):
            started = time.process_time()
            for _ in model.pipe(texts, workers=workers):
                pass
            return time.process_time() - started - sum(network)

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
