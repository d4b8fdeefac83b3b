"""Running a BERT-like encoder on a batch's pieces laid end to end. Only the attention sees any padding."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from aspectgraph.graphs.layout import all_to_device
from aspectgraph.models.encoders.wordpieces import Pieces
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.matmul import bucket

# In these, pieces meet only in a plain attention. They also take a ready four-dimensional mask, which
# spares the look at its values that transformers would take, a read from the device.
FAMILIES = ("bert", "roberta", "xlm-roberta", "distilbert")


def any_shape_attention(device: torch.device) -> AbstractContextManager[None]:
    """Leave out cuDNN's attention, which plans anew for each shape, and nearly every batch has its own."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(kernels) if device.type == "cuda" else nullcontext()


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, scaling: float, dropout: float = 0) -> Tensor:
    if not (query.is_cpu and (dropout or query.requires_grad)):
        return functional.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scaling)
    # On a CPU, torch's fused kernel has no dropout, and its backward pass is slow for short sentences.
    with torch.autocast("cpu", enabled=False):
        precise = torch.promote_types(query.dtype, torch.float32)
        scores = (query * scaling).to(precise) @ key.to(precise).transpose(-1, -2)
        weights = Dropout(dropout)(scores.masked_fill(~mask, -math.inf).softmax(dim=-1))
        return (weights @ value.to(precise)).to(value.dtype)


def _attention(
    _: nn.Module, *inputs: Tensor, scaling: float, dropout: float = 0, rows: Tensor, cells: Tensor, **__: Any
) -> tuple[Tensor, None]:
    *parts, mask = inputs
    shape = (len(mask), mask.size(-1))
    query, key, value = (
        part[0].transpose(0, 1).index_select(0, rows).unflatten(0, shape).transpose(1, 2) for part in parts
    )
    out = attend(query, key, value, mask, scaling, dropout)
    return out.transpose(1, 2).flatten(0, 1).index_select(0, cells)[None], None


def prepare(transformer: Any) -> None:
    from transformers import AttentionInterface

    AttentionInterface.register("aspectgraph", _attention)
    transformer.config._attn_implementation = "aspectgraph"


def encode(transformer: Any, ids: Tensor, types: Tensor | None, mask: Tensor, rows: Tensor, cells: Tensor) -> Tensor:
    """The features of pieces that lie end to end.

    `mask` is that of the padded batch, `cells` has each piece's cell in it, and `rows` each cell's piece.
    """
    prepare(transformer)  # A model that was unpickled in a new process has not been registered there.
    first = getattr(transformer.embeddings, "padding_idx", -1) + 1  # RoBERTa's positions start after its padding id.
    inputs = {"input_ids": ids[None], "position_ids": (cells % mask.size(1) + first)[None]}
    inputs |= {} if types is None else {"token_type_ids": types[None]}
    with any_shape_attention(ids.device):
        return transformer(**inputs, attention_mask=mask[:, None, None], rows=rows, cells=cells).last_hidden_state[0]


def run(transformer: Any, pieces: Pieces, has_types: bool, device: torch.device) -> tuple[Tensor, np.ndarray]:
    """The pieces' features, and the row among them of each cell of the padded batch."""
    cells = np.flatnonzero(pieces.mask)
    rows = np.zeros(pieces.mask.size, np.int64)
    rows[cells] = np.arange(len(cells))
    cells = np.pad(cells, (0, bucket(len(cells)) - len(cells)))
    arrays = [pieces.ids.ravel()[cells], pieces.types.ravel()[cells], pieces.mask, rows, cells]
    ids, types, mask, *layout = all_to_device(arrays, device)
    return encode(transformer, ids, types if has_types else None, mask.bool(), *layout), rows
