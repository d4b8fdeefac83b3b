"""Running any model, ours or a user's, over a store of graphs."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Batch

from aspectgraph.devices import has_bfloat16
from aspectgraph.graphs.samplers import MOST_GRAPHS, USUAL_WORDS, plan_bounded_batches
from aspectgraph.graphs.store import Graphs
from aspectgraph.models.base import AspectClassifier, Trace
from aspectgraph.models.conv.repwalk_conv import RepWalkConv
from aspectgraph.models.conv.selective_conv import SelectiveAttentionConv
from aspectgraph.models.registry import ARCHITECTURES

# On a GPU: about how many floats a word takes for each channel of the encoder, and the most graphs that still gain.
_FLOATS_PER_CHANNEL, _USUAL_CHANNELS = 12, 600
_MOST_FOR_TRANSFORMERS = 1024


def has_transformer(module: nn.Module) -> bool:
    return getattr(getattr(module, "encoder", None), "is_transformer", False)


def autocast(
    module: nn.Module, device: torch.device, precision: str, cached: bool = True
) -> AbstractContextManager[object]:
    """`auto` is bfloat16 where hardware has it, for our own models and for any with a transformer.

    A step that is captured must not keep `cached` casts of the weights.
    """
    gains = has_transformer(module) or type(module) in ARCHITECTURES.values()
    wanted = precision == "bfloat16" or (precision == "auto" and gains and has_bfloat16(device))
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=cached) if wanted else nullcontext()


def inference_precision(module: nn.Module, device: torch.device) -> str:
    """float32, but for a transformer on a GPU, where that would leave the tensor cores idle."""
    return "bfloat16" if device.type == "cuda" and has_transformer(module) and has_bfloat16(device) else "float32"


def inference_batch_size(module: nn.Module, device: torch.device) -> int:
    """How many graphs of a usual length make a batch. On a GPU, they may take half of the memory that is free."""
    if device.type != "cuda":
        return 32 if has_transformer(module) else 512
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    channels = module.channels if isinstance(module, AspectClassifier) else _USUAL_CHANNELS
    fitting = free // 2 // (4 * _FLOATS_PER_CHANNEL * channels * USUAL_WORDS)
    return max(min(fitting, _MOST_FOR_TRANSFORMERS if has_transformer(module) else MOST_GRAPHS), 1)


def _is_any_training(module: nn.Module) -> bool:
    return module.training or any(_is_any_training(part) for part in module._modules.values() if part is not None)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Without gradients and in evaluation mode, which is put back afterwards."""
    was_training = module.training
    try:
        with torch.no_grad():
            if _is_any_training(module):  # Setting the mode of a transformer takes milliseconds.
                module.eval()
            yield
    finally:
        if was_training:
            module.train()


@contextmanager
def compiled_layers(model: nn.Module, *, enabled: bool = True, backend: str = "inductor") -> Iterator[None]:
    """Within the block the graph layers, whose many small operations gain the most, are compiled for any sizes.

    The encoders stay as they are: cuDNN's GRU can't be compiled, and a transformer's time is in its matrix products.
    """
    layers = [part for part in model.modules() if enabled and isinstance(part, RepWalkConv | SelectiveAttentionConv)]
    for layer in layers:
        vars(layer)["forward"] = torch.compile(layer.forward, dynamic=True, backend=backend)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]


def traces(
    module: nn.Module, store: Graphs, batch_size: int | None = None, precision: str = "auto"
) -> Iterator[tuple[np.ndarray, Batch, Trace]]:
    """The numbers of each batch's graphs, the batch, and its trace on the device.

    If the device runs out of memory, the batches are halved and the work goes on.
    """
    size = inference_batch_size(module, store.device) if batch_size is None else batch_size
    plan = deque(plan_bounded_batches(store.lengths, size, store.sentence))
    trace = module.trace if isinstance(module, AspectClassifier) else lambda batch: Trace(module(batch))
    precision = inference_precision(module, store.device) if precision == "auto" else precision
    while plan:
        try:
            for batch in store.batches(list(plan)):
                with evaluating(module), autocast(module, store.device, precision):
                    traced = trace(batch)
                yield plan.popleft(), batch, traced
        except torch.OutOfMemoryError:
            if len(plan[0]) == 1:
                raise
            plan = deque(half for graphs in plan for half in np.array_split(graphs, min(len(graphs), 2)))


def logits_of(module: nn.Module, store: Graphs, batch_size: int | None = None, precision: str = "auto") -> Tensor:
    """`[graphs, classes]` on the CPU, in the store's order."""
    graphs, logits = zip(
        *((own, trace.logits) for own, _, trace in traces(module, store, batch_size, precision)), strict=True
    )
    return torch.cat(logits).float().cpu()[np.argsort(np.concatenate(graphs))]
