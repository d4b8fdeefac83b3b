"""This process's place among those that `torchrun` started. Without it, it is the only one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed

from aspectgraph.devices import choose_device

T = TypeVar("T")


@dataclass(frozen=True)
class World:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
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

    def broadcast(self, value: T) -> T:
        """The main process's value, which should be small."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, src=0)
        return values[0]

    def broadcast_tensors(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """The main process's tensors, on the CPU. They travel one by one, so a GPU holds only one at a time."""
        if self.size == 1:
            return tensors
        received = {}
        for name, (shape, dtype) in self.broadcast({name: (t.shape, t.dtype) for name, t in tensors.items()}).items():
            tensor = (tensors[name] if self.is_main else torch.empty(shape, dtype=dtype)).to(self.device)
            distributed.broadcast(tensor, src=0)
            received[name] = tensor.cpu()
        return received


def _under_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "RANK" in os.environ


def own_device(name: str | torch.device) -> torch.device:
    """This rank's device. It comes before any other use of CUDA, or every rank would take memory on the first GPU."""
    if _under_torchrun() and str(name).startswith(("auto", "cuda")) and torch.cuda.is_available():
        name = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(name)
    return choose_device(name)


@contextmanager
def joined(name: str | torch.device) -> Iterator[World]:
    device = own_device(name)
    if not _under_torchrun():
        yield World(device)
        return
    ours = not distributed.is_initialized()
    if ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield World(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        if ours:
            distributed.destroy_process_group()
