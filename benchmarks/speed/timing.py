"""Timing two sides fairly."""

import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch

T = TypeVar("T")
# One pass of work, which returns how many graphs it handled.
Pass = Callable[[], int]


def rate(work: Pass, device: torch.device) -> float:
    synchronise = torch.cuda.synchronize if device.type == "cuda" else lambda _: None
    synchronise(device)
    started = time.perf_counter()
    count = work()
    synchronise(device)
    return count / (time.perf_counter() - started)


def median_rate(work: Pass, device: torch.device, repeats: int) -> float:
    work()
    return statistics.median(rate(work, device) for _ in range(repeats))


def best_size(work: Callable[[int], int], sizes: Iterable[int], device: torch.device) -> int:
    return max(sizes, key=lambda size: median_rate(lambda: work(size), device, 1))


def compare(sides: dict[str, Pass], baseline: Pass, device: torch.device, repeats: int) -> dict[str, dict[str, Any]]:
    """Warm each side up, then run them in turn. Each of ours gets its median rate, its range and its ratio."""
    everything = [baseline, *sides.values()]
    for work in everything:
        work()
    theirs, *rates = zip(*([rate(work, device) for work in everything] for _ in range(repeats)), strict=True)
    return {
        name: {
            "ours": statistics.median(ours),
            "baseline": statistics.median(theirs),
            "ratio": statistics.median(ours) / statistics.median(theirs),
            "ours_range": [min(ours), max(ours)],
            "baseline_range": [min(theirs), max(theirs)],
        }
        for name, ours in zip(sides, rates, strict=True)
    }


def spread(items: Sequence[T], count: int) -> list[T]:
    """`count` items at even steps. Of batches in order of length, that is a fair sample of the whole."""
    count = min(count, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]
