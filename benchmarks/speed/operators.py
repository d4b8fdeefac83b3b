"""What torch's profiler sees of some work: where its time goes, and how much memory it takes."""

import os
from collections.abc import Callable
from itertools import accumulate

import torch
from torch.autograd import profiler

from aspectgraph.benchmarks.timing import now

OUTSIDE = "outside torch's operators"


def watching(device: torch.device, *, memory: bool = False) -> profiler.profile:
    # Otherwise each start and stop is announced on standard error.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    return profiler.profile(use_device="cuda" if device.type == "cuda" else None, profile_memory=memory)


def busiest(work: Callable[[], object], device: torch.device, count: int = 4) -> dict[str, float]:
    """The operators that take the largest shares of the host's time, and the share that none takes."""
    with watching(device) as seen:
        started = now(device)
        work()
        total = 1e6 * (now(device) - started)
    shares = {event.key: event.self_cpu_time_total / total for event in seen.key_averages() if "::" in event.key}
    shares = {name: share for name, share in shares.items() if not name.startswith("autograd::")}
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:count]
    return {name.partition("::")[2]: shares[name] for name in largest} | {OUTSIDE: 1 - sum(shares.values())}


def peak_bytes(work: Callable[[], object], device: torch.device) -> float:
    """The most that the tensors made by `work` hold at once; NaN on a device that doesn't say."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    if device.type != "cpu":
        return float("nan")
    with watching(device, memory=True) as seen:
        work()
    changes = [event for event in seen.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate((event.nbytes() for event in sorted(changes, key=lambda e: e.start_ns())), initial=0))
