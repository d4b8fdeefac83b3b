"""A transformer's layers in int8, for inference on a CPU.

No sequence may depend on its neighbours even in its last bits, so each goes through the attention by itself. Padding
would change the order of its sums. And among others of its own length it might fall to another thread, whose scratch
memory is aligned differently.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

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


def _attention(x: Tensor, heads: int, lengths: Sequence[int]) -> Tensor:
    """`x` has each piece's query, key and value."""
    count = sum(lengths)
    parts = x[:count].view(1, count, 3, heads, -1).permute(2, 0, 3, 1, 4)
    sequences = zip(*(part.split(lengths, dim=2) for part in parts), strict=True)
    attended = [functional.scaled_dot_product_attention(*one).transpose(1, 2) for one in sequences]
    filler = x.new_zeros(1, len(x) - count, heads, parts.size(-1))
    return torch.cat([*attended, filler], dim=1).view(len(x), -1)


class _Layer:
    def __init__(self, parts: Sequence[Any], heads: int) -> None:
        query, key, value, mix, self.first_norm, widen, self.activation, narrow, self.second_norm = parts
        self.heads, self.query_key_value = heads, _joined(query, key, value)
        self.mix, self.widen, self.narrow = map(_joined, (mix, widen, narrow))

    def __call__(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        x = self.first_norm(self.mix(_attention(self.query_key_value(x), self.heads, lengths)).add_(x))
        return self.second_norm(self.narrow(self.activation(self.widen(x))).add_(x))


class Int8Layers:
    """All that follows the embeddings in a transformer of BERT's kind, with int8 copies of its present weights."""

    def __init__(self, transformer: Any) -> None:
        config = transformer.config
        stack, parts = (
            (transformer.transformer, _DISTILBERT)
            if config.model_type == "distilbert"
            else (transformer.encoder, _BERT)
        )
        self.layers = [_Layer(attrgetter(*parts.split())(layer), config.num_attention_heads) for layer in stack.layer]

    def __call__(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """`x` has sequences of these lengths end to end, and then any filler."""
        for layer in self.layers:
            x = layer(x, lengths)
        return x


class SeparateAttention(TorchFunctionMode):
    """For a transformer of another kind, which keeps its own layers: in this block it attends sequence by sequence."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is not functional.scaled_dot_product_attention:
            return func(*args, **kwargs)

        def attend(row: int) -> Tensor:
            def own(value: Any) -> Any:
                is_batched = isinstance(value, Tensor) and value.dim() == args[0].dim() and len(value) > 1
                return value[row : row + 1] if is_batched else value

            return func(*map(own, args), **{name: own(value) for name, value in kwargs.items()})

        return torch.cat([attend(row) for row in range(len(args[0]))])
