"""Dropout that draws its mask several times faster than torch's does on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and 0 < self.p < 1) or torch.compiler.is_compiling():
            return super().forward(x)
        # One 64-bit draw decides four elements.
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.int16)[: x.numel()].view(x.shape) >= int(self.p * 2**16) - 2**15
        return x * kept.to(x.dtype) * (1 / (1 - self.p))
