"""spaCy spends over half of its time in BLIS's matrix products. This hands the large ones to torch."""

from typing import Any

import numpy as np
import torch
from thinc.api import NumpyOps
from torch.nn import functional

from aspectgraph.devices import onednn_is_faster

# Whole blocks give oneDNN one shape to compile per layer, and stay in the processor's cache.
_BLOCK = 256


class TorchProductOps(NumpyOps):
    def gemm(self, x: Any, y: Any, out: Any = None, trans1: bool = False, trans2: bool = False) -> Any:
        if trans1 or out is not None or x.dtype != np.float32 or not len(x):
            return super().gemm(x, y, out=out, trans1=trans1, trans2=trans2)
        # torch's public way to oneDNN is to give it tensors in oneDNN's layout.
        laid_out = torch.Tensor.to_mkldnn if onednn_is_faster() else torch.Tensor.contiguous
        weight = laid_out(torch.tensor(y if trans2 else y.T))
        rows = torch.zeros(_BLOCK, x.shape[1])
        result = np.empty((len(x), weight.size(0)), np.float32)
        for start in range(0, len(x), _BLOCK):
            block = x[start : start + _BLOCK]
            rows.numpy()[: len(block)] = block
            result[start : start + _BLOCK] = functional.linear(laid_out(rows), weight).to_dense().numpy()[: len(block)]
        return result


def accelerate(nlp: Any) -> None:
    """Switch this pipeline's layers, and no others in the process, to `TorchProductOps`."""
    ops = TorchProductOps()
    for _, component in nlp.pipeline:
        model: Any = getattr(component, "model", None)
        for layer in model.walk() if hasattr(model, "walk") else ():
            if type(layer.ops) is NumpyOps and layer.name in ("maxout", "precomputable_affine"):
                layer.ops = ops
