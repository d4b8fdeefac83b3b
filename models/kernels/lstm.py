"""A bidirectional LSTM over flat sequences, and the highway that may come before it."""

import numpy as np
import torch
from torch import Tensor, nn

from aspectgraph.devices import has_bfloat16
from aspectgraph.graphs.layout import places
from aspectgraph.models.kernels.gru import for_cudnn


class BiLSTM(nn.Module):
    """Maps the tokens of sequences, laid end to end, to `[tokens, 2 * hidden_size]`.

    Each direction is an `nn.LSTM` of its own, on sequences padded at their end, where no token can see the
    padding. On a CPU, torch has a fused kernel for that form and none for a `PackedSequence`.
    """

    def __init__(self, input_size: int, hidden_size: int, layers: int = 1) -> None:
        super().__init__()
        sizes = [input_size] + [2 * hidden_size] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(size, hidden_size) for size in sizes)
        self.backwards = nn.ModuleList(nn.LSTM(size, hidden_size) for size in sizes)

    def forward(self, x: Tensor, lengths: np.ndarray, sizes: Tensor) -> Tensor:
        """`lengths` and `sizes` are the same, on the host and on the device. Some may be 0."""
        sequence, step = places(sizes, len(x))
        steps, count = int(lengths.max()), int(np.count_nonzero(lengths))
        column = ((sizes > 0).cumsum(0) - 1).index_select(0, sequence)
        cells = step * count + column, (sizes.index_select(0, sequence) - 1 - step) * count + column
        # oneDNN's LSTM can't emulate bfloat16.
        halved = torch.is_autocast_enabled("cpu") and has_bfloat16(x.device)
        for pair in zip(self.forwards, self.backwards, strict=True):
            parts = []
            for lstm, own in zip(pair, cells, strict=True):
                padded = x.new_zeros(steps * count, x.size(1)).index_copy(0, own, x).view(steps, count, -1)
                with for_cudnn(lstm), torch.autocast("cpu", enabled=halved):  # type: ignore[arg-type]
                    parts.append(lstm(padded.to(lstm.weight_ih_l0.dtype))[0].flatten(0, 1).index_select(0, own))  # type: ignore[arg-type]
            x = torch.cat(parts, dim=1)
        return x


class Highway(nn.Module):
    """Steps of x ← g ⊙ ReLU(W x + b) + (1 − g) ⊙ x, with g = σ(W' x + b')."""

    def __init__(self, size: int, layers: int) -> None:
        super().__init__()
        self.steps = nn.ModuleList(nn.Linear(size, 2 * size) for _ in range(layers))

    def forward(self, x: Tensor) -> Tensor:
        for step in self.steps:
            change, gate = step(x).to(x.dtype).chunk(2, dim=-1)
            x = torch.lerp(x, change.relu(), gate.sigmoid())
        return x
