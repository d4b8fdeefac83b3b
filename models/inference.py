"""Running any model, ours or a user's, over a store of graphs."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from aspectgraph.errors import InputError
from aspectgraph.graphs.sampling import plan_bounded_batches
from aspectgraph.graphs.store import GraphStore
from aspectgraph.matmul import has_bfloat16
from aspectgraph.models.base import AspectClassifier, Trace
from aspectgraph.models.registry import ARCHITECTURES


class Graphs(Protocol):
    """What is needed of a `GraphStore`, or of anything that stands in for one."""

    lengths: np.ndarray
    sentence: np.ndarray

    @property
    def device(self) -> torch.device: ...

    def batch(self, graphs: np.ndarray) -> Batch: ...


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """A CUDA GPU if there is one, else the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0][:100]
        raise InputError(f"The device {name} can't be used ({cause}). Choose auto or cpu.") from error
    return device


def has_transformer(module: nn.Module) -> bool:
    return getattr(getattr(module, "encoder", None), "is_transformer", False)


def autocast(module: nn.Module, device: torch.device, precision: str) -> AbstractContextManager[object]:
    """`auto` is bfloat16 where hardware has it, for our own models and for any with a transformer."""
    gains = has_transformer(module) or type(module) in ARCHITECTURES.values()
    wanted = precision == "bfloat16" or (precision == "auto" and gains and has_bfloat16(device))
    return torch.autocast(device.type, torch.bfloat16) if wanted else nullcontext()


def inference_precision(module: nn.Module, device: torch.device) -> str:
    """float32, but for a transformer on a GPU, where that would leave the tensor cores idle."""
    return "bfloat16" if device.type == "cuda" and has_transformer(module) and has_bfloat16(device) else "float32"


def inference_batch_size(module: nn.Module, device: torch.device) -> int:
    return (32 if has_transformer(module) else 512) * (8 if device.type == "cuda" else 1)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Without gradients and in evaluation mode, which is put back afterwards."""
    was_training = module.training
    try:
        with torch.no_grad():
            module.eval()
            yield
    finally:
        if was_training:
            module.train()


def traces(
    module: nn.Module, store: Graphs, batch_size: int | None = None, precision: str = "auto"
) -> Iterator[tuple[np.ndarray, Batch, Trace]]:
    """The numbers of each batch's graphs, the batch, and its trace on the device."""
    size = inference_batch_size(module, store.device) if batch_size is None else batch_size
    plan = plan_bounded_batches(store.lengths, size, store.sentence)
    batches = store.batches(plan) if isinstance(store, GraphStore) else map(store.batch, plan)
    trace = module.trace if isinstance(module, AspectClassifier) else lambda batch: Trace(module(batch))
    precision = inference_precision(module, store.device) if precision == "auto" else precision
    for graphs, batch in zip(plan, batches, strict=True):
        with evaluating(module), autocast(module, store.device, precision):
            traced = trace(batch)
        yield graphs, batch, traced


def logits_of(module: nn.Module, store: Graphs, batch_size: int | None = None, precision: str = "auto") -> Tensor:
    """`[graphs, classes]` on the CPU, in the store's order."""
    graphs, logits = zip(
        *((own, trace.logits) for own, _, trace in traces(module, store, batch_size, precision)), strict=True
    )
    return torch.cat(logits).float().cpu()[np.argsort(np.concatenate(graphs))]
