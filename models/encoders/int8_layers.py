"""The layers of a transformer of BERT's kind in int8, for inference on a CPU."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.models.kernels.matmul import Int8Linear

# Where a layer keeps its parts, in the order in which they run.
_BERT = (
    "attention.self.query attention.self.key attention.self.value attention.output.dense attention.output.LayerNorm "
    "intermediate.dense intermediate.intermediate_act_fn output.dense output.LayerNorm"
)
_DISTILBERT = (
    "attention.q_lin attention.k_lin attention.v_lin attention.out_lin sa_layer_norm "
    "ffn.lin1 ffn.activation ffn.lin2 output_layer_norm"
)


def _joined(*linears: nn.Linear) -> Int8Linear:
    """Maps that share their input as one, so that the input is quantised once."""
    return Int8Linear(torch.cat([one.weight for one in linears]), torch.cat([one.bias for one in linears]))


def _attention(x: Tensor, heads: int, shapes: Sequence[tuple[int, int]]) -> Tensor:
    """`x` has each piece's query, key and value. Each shape is that of a run of sequences: their count and length.

    Sequences of one length are taken together, with no padding. Padding would change the order of a sequence's sums.
    """
    out, start = x.new_empty(len(x), x.size(1) // 3), 0
    for count, length in shapes:
        rows = slice(start, start := start + count * length)
        attended = functional.scaled_dot_product_attention(
            *x[rows].view(count, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
        )
        out[rows].view(count, length, heads, -1).copy_(attended.transpose(1, 2))
    out[start:] = 0
    return out


class _Layer:
    def __init__(self, parts: Sequence[Any], heads: int) -> None:
        query, key, value, mix, self.first_norm, widen, self.activation, narrow, self.second_norm = parts
        self.heads, self.query_key_value = heads, _joined(query, key, value)
        self.mix, self.widen, self.narrow = map(_joined, (mix, widen, narrow))

    def __call__(self, x: Tensor, shapes: Sequence[tuple[int, int]]) -> Tensor:
        x = self.first_norm(self.mix(_attention(self.query_key_value(x), self.heads, shapes)).add_(x))
        return self.second_norm(self.narrow(self.activation(self.widen(x))).add_(x))


class Int8Layers:
    """All that follows a transformer's embeddings, with int8 copies of its weights as they are now."""

    def __init__(self, transformer: Any) -> None:
        config = transformer.config
        stack, parts = (
            (transformer.transformer, _DISTILBERT)
            if config.model_type == "distilbert"
            else (transformer.encoder, _BERT)
        )
        self.layers = [_Layer(attrgetter(*parts.split())(layer), config.num_attention_heads) for layer in stack.layer]

    def __call__(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """`x` has sequences of these lengths end to end, and then any filler. Sorted lengths are the fastest."""
        shapes = [(len(list(run)), length) for length, run in groupby(lengths)]
        for layer in self.layers:
            x = layer(x, shapes)
        return x
