"""A bidirectional GRU over flat sequences: cuDNN's on a GPU, and a tuned kernel on a CPU.

The kernel gives `nn.GRU`'s results from `nn.GRU`'s parameters. It is faster because its products go
through oneDNN, because its backward pass forms each weight's gradient in one product rather than one
per step, and because in inference it projects each distinct input once. Under autocast it trains
in bfloat16; inference stays in float32.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from aspectgraph.graphs.layout import bucket, places, pointers, to_device
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.matmul import Int8Linear, product

Map = Callable[[Tensor], Tensor]
_FEW_TOKENS = 128
_SERIAL_ELEMENTS = 32_768
_CUDNN_SETTINGS = threading.Lock()


def _active(lengths: np.ndarray) -> list[int]:
    """How many sequences have a token at each step."""
    return np.cumsum(np.bincount(lengths)[::-1])[-2::-1].tolist()


@contextmanager
def _tf32_only_if_asked() -> Iterator[None]:
    """By default cuDNN rounds float32 to TF32, and no other product does. Have it follow the others' setting."""
    settings: Any = torch.backends.cudnn.rnn
    with _CUDNN_SETTINGS:
        before = settings.fp32_precision
        settings.fp32_precision = "tf32" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "ieee"
        try:
            yield
        finally:
            settings.fp32_precision = before


@contextmanager
def for_cudnn(layer: nn.RNNBase) -> Iterator[None]:
    """Run a recurrent layer that has no dropout of its own.

    cuDNN has a backward pass only in training mode, which `Explainer` needs in eval mode. And autocast
    may give it float16 whatever was asked for, which without loss scaling underflows. Inference is in
    true float32. Training keeps torch's setting, since the backward pass runs outside this block and must match.
    """
    was_training, layer.training = layer.training, torch.is_grad_enabled()
    try:
        is_gpu_inference = not layer.training and layer.weight_hh_l0.is_cuda
        with torch.autocast("cuda", enabled=False), _tf32_only_if_asked() if is_gpu_inference else nullcontext():
            yield
    finally:
        layer.training = was_training


class Packing:
    """Where each token goes when sequences are laid out step by step, the longest first.

    Attributes:
        sizes: The rows of each step, which may end with filler rows.
        slots: For each direction, the row of each token.
        outputs: The same, and `spare` more.
        total: All rows, with any filler after the last step.
    """

    def __init__(self, lengths: np.ndarray, spare: int = 0) -> None:
        rank = np.empty(len(lengths), np.int64)
        rank[np.argsort(-lengths, kind="stable")] = np.arange(len(lengths))
        self.sizes = [bucket(size) for size in _active(lengths)]
        starts = pointers(np.array(self.sizes))
        self.total = bucket(int(starts[-1]))
        sequence = np.repeat(np.arange(len(lengths)), lengths)
        step = np.arange(len(sequence)) - pointers(lengths)[sequence]
        self.slots = [starts[step] + rank[sequence], starts[lengths[sequence] - 1 - step] + rank[sequence]]
        self.outputs = [np.concatenate([slots, np.zeros(spare, np.int64)]) for slots in self.slots]

    def arrange(self, values: np.ndarray, direction: int) -> np.ndarray:
        packed = np.zeros(self.total, np.int64)
        packed[self.slots[direction]] = values
        return packed

    def steps(self, packed: Tensor, dim: int = -2) -> tuple[Tensor, ...]:
        return packed.narrow(dim, 0, sum(self.sizes)).split_with_sizes(self.sizes, dim)


def _serial_sigmoid(x: Tensor) -> Tensor:
    """In place, in parts too small for torch to share among threads. A row that it splits is rounded differently."""
    for part in x.split(max(_SERIAL_ELEMENTS // x.size(-1), 1)):
        part.sigmoid_()
    return x


def _recur(
    gates: Iterable[Tensor],
    outputs: Iterable[Tensor],
    recurrent: Map,
    bias: Tensor,
    kept: list[Tensor] | None = None,
    *,
    batch_invariant: bool = False,
) -> None:
    """Run one direction, or a stack of both. Each step's input projection is overwritten with r, z and n.

    If it is `batch_invariant`, as int8 needs, not even a state's last bit depends on the other rows.
    """
    sigmoid = _serial_sigmoid if batch_invariant else Tensor.sigmoid_

    def tanh(x: Tensor) -> Tensor:
        """In place. torch's sigmoid is several times faster than its tanh, which pays on all but a few rows."""
        return x.tanh_() if len(x) < 32 and not batch_invariant else sigmoid(x.add_(x)).add_(x).sub_(1)

    state = None
    for gate, out in zip(gates, outputs, strict=True):
        rows, size = out.shape[-2:]
        if state is None:
            state, hidden = torch.zeros_like(out), bias.expand_as(gate)
        else:
            state = state if state.size(-2) == rows else state.narrow(-2, 0, rows)
            hidden = recurrent(state)
        hidden_rz, hidden_n = hidden.split_with_sizes((2 * size, size), -1)
        rz, n = gate.split_with_sizes((2 * size, size), -1)
        r, z = sigmoid(rz.add_(hidden_rz)).split_with_sizes((size, size), -1)
        state = torch.lerp(tanh(n.addcmul_(r, hidden_n)), state, z, out=out)
        if kept is not None:
            kept.append(hidden_n)


def _products(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """One product per direction."""
    out = torch.stack([product(a[0], b[0]), product(a[1], b[1])]) if a.dtype == torch.float32 else torch.bmm(a, b)
    return out if bias is None else out.add_(bias)


class _BothDirections(torch.autograd.Function):
    """Every tensor stacks the two directions. The first `frozen` columns of `x` need no gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, packing: Packing, frozen: int, *weights: Tensor) -> Tensor:
        w_ih, w_hh, b_ih, b_hh = weights
        gates = _products(x, w_ih.mT, b_ih[:, None])
        out = x.new_zeros(2, packing.total, w_hh.size(2))
        kept: list[Tensor] = []
        recurrent = partial(_products, b=w_hh.mT, bias=b_hh[:, None])
        _recur(packing.steps(gates), packing.steps(out), recurrent, b_hh[:, None], kept)
        ctx.packing, ctx.frozen = packing, frozen
        ctx.save_for_backward(x, w_ih, w_hh, gates, out, torch.cat([*kept, out[:, sum(packing.sizes) :]], dim=1))
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        x, w_ih, w_hh, gates, out, hidden_n = ctx.saved_tensors
        packing, sizes = ctx.packing, ctx.packing.sizes
        r, z, n = gates.chunk(3, -1)
        earlier = [state[:, :rows] for state, rows in zip(packing.steps(out), sizes[1:], strict=False)]
        before = torch.cat([torch.zeros_like(out[:, : sizes[0]]), *earlier, out[:, sum(sizes) :]], dim=1)

        # Every gate's gradient is the state's gradient times a factor that is known beforehand.
        to_n = torch.ops.aten.tanh_backward(1 - z, n)
        to_r = torch.ops.aten.sigmoid_backward(to_n * hidden_n, r)
        to_z = torch.ops.aten.sigmoid_backward(before - n, z)
        flat = torch.cat([to_r, to_z, to_n * r], dim=-1)
        grad_state = grad_out.clone(memory_format=torch.contiguous_format)
        flat[:, sum(sizes) :] = grad_state[:, sum(sizes) :] = 0
        by_gate = flat.unflatten(-1, (3, -1))
        states, updates, grad_hidden = (packing.steps(part) for part in (grad_state, z, flat))
        factors, spread = (packing.steps(part, 1) for part in (by_gate, grad_state.unsqueeze(2)))
        for step in reversed(range(len(sizes))):
            factors[step].mul_(spread[step])
            if step:
                carried = _products(grad_hidden[step], w_hh).addcmul_(states[step], updates[step])
                states[step - 1].narrow(1, 0, sizes[step]).add_(carried)

        grad_w_hh, grad_b_hh = _products(flat.mT, before), flat.sum(1)
        torch.mul(grad_state, to_n, out=by_gate[:, :, 2])  # The input side of n is not scaled by r.
        grad_x = None
        if ctx.needs_input_grad[0]:
            grad_x = functional.pad(_products(flat, w_ih[..., ctx.frozen :].contiguous()), (ctx.frozen, 0))
        return grad_x, None, None, _products(flat.mT, x), grad_w_hh, flat.sum(1), grad_b_hh


class BiGRU(nn.Module):
    """Maps the tokens of sequences, laid end to end, to `[tokens, 2 * hidden_size]`."""

    def __init__(self, input_size: int, hidden_size: int, layers: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        sizes = [input_size] + [2 * hidden_size] * (layers - 1)
        self.layers = nn.ModuleList(nn.GRU(size, hidden_size, bidirectional=True) for size in sizes)
        self.dropout = Dropout(dropout)
        self._int8: dict[tuple[int, int], tuple[Map, Map]] = {}
        for name, parameter in self.named_parameters():
            if "weight_hh" in name:
                for gate in parameter.data.chunk(3):
                    nn.init.orthogonal_(gate)

    def _weights(self, layer: int, direction: int) -> list[Tensor]:
        suffix = "_l0_reverse" if direction else "_l0"
        return [getattr(self.layers[layer], name + suffix) for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]

    def use_int8(self) -> None:
        """Predict with int8 copies of the weights as they are now."""
        for layer in range(len(self.layers)):
            for direction in (0, 1):
                w_ih, w_hh, b_ih, b_hh = self._weights(layer, direction)
                project = Int8Linear(w_ih, b_ih, bounded=layer > 0)  # A state lies within [-1, 1].
                self._int8[layer, direction] = project, Int8Linear(w_hh, b_hh, bounded=True)

    @torch.compiler.disable
    def forward(
        self,
        inputs: Tensor,
        rows: np.ndarray | Tensor,
        lengths: np.ndarray,
        frozen: int = 0,
        spare: int = 0,
        sizes: Tensor | None = None,
    ) -> Tensor:
        """Token i is `inputs[rows[i]]`. The first `frozen` columns of `inputs` need no gradient.

        The result ends with `spare` filler rows, which brings it to a size without another copy. With
        `rows` and `sizes`, the lengths, already on the device, nothing is copied there.
        """
        if not inputs.is_cpu or self._is_small(len(rows)):
            rows = rows if isinstance(rows, Tensor) else to_device(rows, inputs.device)
            out = self._library(inputs, rows, lengths, to_device(lengths, inputs.device) if sizes is None else sizes)
            return functional.pad(out, (0, 0, 0, spare)) if spare else out
        packing, order = Packing(lengths, spare), np.asarray(rows)
        for layer in range(len(self.layers)):
            if layer:
                inputs, order, frozen = self.dropout(inputs), np.arange(len(order)), 0
            inputs = self._kernel(layer, inputs, order, packing, frozen)
        return inputs

    def _is_small(self, tokens: int) -> bool:
        """Whether this is inference on so few tokens that the kernel's loop in Python costs more than it saves."""
        return tokens <= _FEW_TOKENS and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or self._int8)

    def _library(self, inputs: Tensor, rows: Tensor, lengths: np.ndarray, sizes: Tensor) -> Tensor:
        """The plain form: `nn.GRU` on a `PackedSequence`, which is worked out on the device."""
        if np.count_nonzero(lengths) == 1:  # One sequence needs no packing.
            return self._stock_layers(inputs.index_select(0, rows), None)
        batch_sizes = torch.tensor(_active(lengths))  # cuDNN reads these on the host.
        sequence, step = places(sizes, len(rows))
        rank = sizes.argsort(descending=True, stable=True).argsort()
        starts = torch.minimum(sizes, torch.arange(len(batch_sizes), device=sizes.device)[:, None]).sum(1)
        slots = starts.index_select(0, step) + rank.index_select(0, sequence)
        packed = inputs.index_select(0, torch.empty_like(rows).index_copy_(0, slots, rows))
        return self._stock_layers(packed, batch_sizes).index_select(0, slots)

    def _stock_layers(self, x: Tensor, batch_sizes: Tensor | None) -> Tensor:
        for layer, gru in enumerate(self.layers):
            with for_cudnn(gru):  # type: ignore[arg-type]
                x = (self.dropout(x) if layer else x).to(gru.weight_ih_l0.dtype)  # type: ignore[arg-type]
                x = gru(x)[0] if batch_sizes is None else gru(PackedSequence(x, batch_sizes))[0].data
        return x

    def padded(self, x: Tensor, lengths: Tensor) -> Tensor:
        """The same for `[sequences, width, channels]`. The host never sees the lengths, so it can be captured.

        A packed sequence's lengths are read on the host. So each sequence goes in twice instead: flush left for the
        forward direction, and flush right for the backward one. Each then meets the padding only when it is done.
        """
        count, width = x.shape[:2]
        steps, spare = torch.arange(width, device=x.device), (width - lengths)[:, None]
        to_right, to_left = (steps - spare).clamp_min(0)[..., None], (steps + spare).clamp_max(width - 1)[..., None]
        for layer, gru in enumerate(self.layers):
            x = (self.dropout(x) if layer else x).to(self._weights(layer, 0)[0].dtype)
            with for_cudnn(gru), torch.autocast("cpu", enabled=False):  # type: ignore[arg-type]
                out = gru(torch.cat([x, x.gather(1, to_right.expand_as(x))]).transpose(0, 1))[0].transpose(0, 1)
            forward, backward = out[:count].chunk(2, -1)[0], out[count:].chunk(2, -1)[1]
            x = torch.cat([forward, backward.gather(1, to_left.expand_as(backward))], dim=-1)
        return x

    def _kernel(self, layer: int, inputs: Tensor, rows: np.ndarray, packing: Packing, frozen: int) -> Tensor:
        order = torch.from_numpy(np.stack([packing.arrange(rows, direction) for direction in (0, 1)]))
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else inputs.dtype
        with torch.autocast("cpu", enabled=False):
            if torch.is_grad_enabled():
                pairs = zip(self._weights(layer, 0), self._weights(layer, 1), strict=True)
                weights = [torch.stack([weight.to(dtype) for weight in pair]) for pair in pairs]
                x = inputs.to(dtype).index_select(0, order.flatten()).unflatten(0, (2, -1))
                out = _BothDirections.apply(x, packing, frozen, *weights)
            else:
                out = inputs.new_empty(2, packing.total, self._weights(layer, 0)[1].size(1))
                for direction in (0, 1):
                    self._infer(layer, direction, inputs, order[direction], packing, out[direction])
        both = np.stack([packing.outputs[0], packing.outputs[1] + packing.total], axis=1)
        return out.flatten(0, 1).index_select(0, torch.from_numpy(both.ravel())).view(len(both), -1)

    def _infer(self, layer: int, direction: int, inputs: Tensor, order: Tensor, packing: Packing, out: Tensor) -> None:
        w_ih, w_hh, b_ih, b_hh = self._weights(layer, direction)
        project, recurrent = self._int8.get((layer, direction)) or (
            partial(product, b=w_ih.t(), bias=b_ih),
            partial(product, b=w_hh.t(), bias=b_hh),
        )
        table = project(functional.pad(inputs, (0, 0, 0, bucket(len(inputs)) - len(inputs))))
        gates = (table.index_select(0, step) for step in packing.steps(order, 0))
        _recur(gates, packing.steps(out), recurrent, b_hh, batch_invariant=bool(self._int8))
