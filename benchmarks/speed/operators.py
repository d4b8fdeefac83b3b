"""What torch's profiler sees of some work: where its time goes, and how much memory it takes."""

import os
from collections.abc import Callable
from itertools import accumulate

import torch
from torch.autograd import profiler


def profiled(device: torch.device, *, memory: bool = False) -> profiler.profile:
    # Otherwise each start and stop is announced on standard error.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    return profiler.profile(use_device="cuda" if device.type == "cuda" else None, profile_memory=memory)


def peak_bytes(work: Callable[[], object], device: torch.device) -> float:
    """The most that the tensors made by `work` hold at once; NaN on a device that doesn't say."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    if device.type != "cpu":
        return float("nan")
    with profiled(device, memory=True) as seen:
        work()
    changes = [event for event in seen.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate((event.nbytes() for event in sorted(changes, key=lambda e: e.start_ns())), initial=0))
