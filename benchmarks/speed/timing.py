"""Measuring time and memory, and timing two sides fairly."""

import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import TypeVar

import numpy as np
import torch
from torch.autograd import profiler

from aspectgraph.models.kernels.matmul import has_onednn

T = TypeVar("T")
# One pass of work, which returns how many graphs it handled.
Pass = Callable[[], int]


def peak_bytes(work: Callable[[], object], device: torch.device) -> float:
    """The most that the tensors made by `work` hold at once; NaN on a device that doesn't say."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    if device.type != "cpu":
        return float("nan")
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Otherwise each start and stop is announced on standard error.
    with profiler.profile(profile_memory=True) as seen:
        work()
    changes = [event for event in seen.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate((event.nbytes() for event in sorted(changes, key=lambda e: e.start_ns())), initial=0))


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


def latencies(seconds: np.ndarray) -> dict[str, float]:
    median, slow = np.percentile(1e3 * seconds, [50, 99]).tolist()
    return {"latency_p50_ms": median, "latency_p99_ms": slow, "steps": len(seconds)}


def float32_products(device: torch.device) -> dict[str, str]:
    """The ways in which torch can multiply float32 matrices, each with the matmul precision that selects it.

    The default on a CPU is MKL, which leaves AVX-512 unused on AMD processors. Our own layers use oneDNN there,
    so a baseline that could not would flatter them.
    """
    if device.type == "cuda":
        return {"TF32": "high", "default": "highest"}
    return ({"oneDNN": "medium"} if has_onednn() else {}) | {"default": "highest"}


def with_products(precision: str, work: Pass) -> int:
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision(precision)
    try:
        return work()
    finally:
        torch.set_float32_matmul_precision(before)


def fastest(by_size: Mapping[int, Pass], device: torch.device) -> tuple[Pass, int, str]:
    """A baseline at its best, warmed up: the pass, its batch size, and the name of its products."""
    ways = float32_products(device)
    trials = {(size, name): partial(with_products, ways[name], work) for size, work in by_size.items() for name in ways}
    for size in by_size:
        trials[size, next(iter(ways))]()  # Only the first way has kernels to compile.
    rates = rates_in_turn(trials, device, 1)
    best = max(rates, key=rates.__getitem__)
    return trials[best], *best


def spread(items: Sequence[T], count: int) -> list[T]:
    """`count` items at even steps. Of batches in order of length, that is a fair sample of the whole."""
    count = min(count, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]
