"""`torch.compile` on the graph layers, whose many small operations gain the most.

The encoders stay as they are: cuDNN's GRU can't be compiled, and a transformer's time is in its matrix products.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from aspectgraph.models.conv.repwalk_conv import RepWalkConv
from aspectgraph.models.conv.selective_conv import SelectiveAttentionConv


@contextmanager
def compiled_layers(model: nn.Module, *, enabled: bool = True, backend: str = "inductor") -> Iterator[None]:
    """Within the block, the model's `RepWalkConv`s and `SelectiveAttentionConv`s are compiled, for any sizes."""
    layers = [part for part in model.modules() if enabled and isinstance(part, RepWalkConv | SelectiveAttentionConv)]
    for layer in layers:
        vars(layer)["forward"] = torch.compile(layer.forward, dynamic=True, backend=backend)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]
