"""This process's place among those that `torchrun` started. Without it, a team of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import distributed


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this process is the one that writes and reports."""
        return self.rank == 0

    def share(self, batch: np.ndarray) -> tuple[np.ndarray, float]:
        """This rank's part of a batch, and the factor that makes the ranks' mean loss the batch's."""
        if self.size == 1:
            return batch, 1.0
        part = np.array_split(batch, self.size)[self.rank]
        # A rank with nothing to do must still join the exchange of gradients.
        return part if len(part) else batch[:1], len(part) * self.size / len(batch)

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, once all have got here."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", "1")) < 2 or "RANK" not in os.environ:
        yield Team(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        if ours:
            distributed.destroy_process_group()
