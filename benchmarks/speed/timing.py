"""Timing two sides fairly."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import torch

from aspectgraph.benchmarks.products import Products, choices

T = TypeVar("T")
# One pass of work, which returns how many graphs it handled.
Pass = Callable[[], int]


def now(device: torch.device) -> float:
    """The time once the device has done all that it was given."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
    return time.perf_counter()


def rate(work: Pass, device: torch.device) -> float:
    started = now(device)
    return work() / (now(device) - started)


def median_rate(work: Pass, device: torch.device, repeats: int) -> float:
    work()
    return statistics.median(rate(work, device) for _ in range(repeats))


def rates_in_turn(sides: Mapping[T, Pass], device: torch.device, repeats: int) -> dict[T, list[float]]:
    """The sides alternate, so that a busy spell of the machine slows them alike."""
    rounds = [[rate(work, device) for work in sides.values()] for _ in range(repeats)]
    return dict(zip(sides, map(list, zip(*rounds, strict=True)), strict=True))


def _with(products: Products, work: Pass) -> int:
    with products():
        return work()


def fastest(by_size: Mapping[int, Pass], device: torch.device) -> tuple[Pass, int, str]:
    """A baseline at its best, warmed up: the pass, its batch size, and the name of its products."""
    ways = choices(device)
    trials = {(size, name): partial(_with, ways[name], work) for size, work in by_size.items() for name in ways}
    for size in by_size:
        trials[size, next(iter(ways))]()  # Only the first way has kernels to compile.
    rates = rates_in_turn(trials, device, 1)
    best = max(rates, key=rates.__getitem__)
    return trials[best], *best


def spread(items: Sequence[T], count: int) -> list[T]:
    """`count` items at even steps. Of batches in order of length, that is a fair sample of the whole."""
    count = min(count, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]
