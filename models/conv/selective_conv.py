"""SA-GCN's selective attention block."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseGCNConv
from torch_geometric.utils import to_dense_batch

from aspectgraph.errors import InputError

SELECTIONS = ("head-independent", "head-dependent")


def unnormalised(conv: DenseGCNConv, x: Tensor, adjacency: Tensor) -> Tensor:
    """Exactly A·X·W. `DenseGCNConv` divides by the degrees, so it is given rows that sum to 1."""
    degree = adjacency.sum(dim=-1, keepdim=True).clamp_min(1)
    return degree * conv(x, adjacency / degree, add_loop=False)


def reset_summing(conv: DenseGCNConv) -> DenseGCNConv:
    """Draw a third of Glorot's weights, since eqs. 3 and 10 each add up about three like terms.

    At the full scale, the features triple in every layer and saturate the tanh of eq. 12.
    """
    conv.reset_parameters()
    with torch.no_grad():
        conv.lin.weight.div_(3)
    return conv


class SelectiveAttentionConv(nn.Module):
    r"""Each node gathers from the k others that it attends to most (Hou et al. 2019, eqs. 4 to 11).

    .. math:: H' = \Vert_i \; \mathrm{ReLU}((A^i + I) H W^i) + H W^i

    :math:`A^i` is head i's softmax over the selected nodes. A node never selects itself or padding, and
    with k or fewer others it selects them all.

    Args:
        channels: The size of the node features, a multiple of `heads`.
        heads: The number of attention heads.
        k: How many nodes each one selects.
        selection: ``head-independent`` selects once, by the sum of the heads' scores (eq. 8);
            ``head-dependent`` lets each head select its own (eq. 9).

    Shapes:
        - input: `x` ``[batch, nodes, channels]`` with `mask` ``[batch, nodes]``; or flat, `x`
          ``[nodes, channels]`` with `batch` ``[nodes]``
        - output: as `x`, with zeros at padding; and ``[batch, heads, nodes, nodes]`` with
          `return_attention`, where row p holds the weights that node p gives
    """

    def __init__(self, channels: int, heads: int = 4, k: int = 3, selection: str = "head-independent") -> None:
        super().__init__()
        if selection not in SELECTIONS:
            raise InputError(f"There is no selection {selection!r}. Choose {' or '.join(SELECTIONS)}.")
        if min(channels, heads, k) < 1 or channels % heads:
            raise InputError(
                f"channels={channels}, heads={heads}, k={k}: make each 1 or more, and channels a multiple of heads."
            )
        self.channels, self.heads, self.k, self.selection = channels, heads, k, selection
        size = channels // heads
        self.key, self.query = nn.Linear(size, size, bias=False), nn.Linear(size, size, bias=False)
        self.convs = nn.ModuleList(reset_summing(DenseGCNConv(channels, size, bias=False)) for _ in range(heads))

    def reset_parameters(self) -> None:
        self.key.reset_parameters()
        self.query.reset_parameters()
        for conv in self.convs:
            reset_summing(conv)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None = None,
        return_attention: bool = False,
        batch: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Run the block, on dense `x` with a `mask`, or on flat `x` with a `batch`."""
        if mask is not None and x.dim() == 2:
            raise InputError("Flat x takes `batch=`, not a mask. With a mask, give x as [batch, nodes, channels].")
        if batch is not None and x.dim() != 2:
            raise InputError("Dense x takes `mask=`, not a batch vector. With `batch=`, give x as [nodes, channels].")
        if batch is not None and len(x):
            batch, order = batch.long().sort(stable=True)
            dense, mask = to_dense_batch(x[order], batch)
            out, attention = self._dense(dense, mask)
            out = out[mask][order.argsort()]
            return (out, attention) if return_attention else out
        dense = x[None] if x.dim() == 2 else x
        mask = torch.ones_like(dense[..., 0], dtype=torch.bool) if mask is None else mask.bool()
        out, attention = self._dense(dense, mask)
        return (out.view(x.shape), attention) if return_attention else out.view(x.shape)

    def _dense(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        x = x.masked_fill(~mask[..., None], 0)
        attention = self._attend(x, mask)
        # Eqs. 10 and 11. An attention's rows sum to 1, so `DenseGCNConv` has no degrees to divide by, and gives A·H·W.
        heads = list(zip(self.convs, attention.unbind(1), strict=True))
        gathered = torch.cat([conv(x, adjacency, add_loop=False) for conv, adjacency in heads], dim=-1)
        weight = torch.cat([conv.lin.weight for conv in self.convs])  # type: ignore[union-attr, misc]
        own = functional.linear(x, weight)
        return ((gathered + own).relu() + own).to(self.key.weight.dtype), attention

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, self.channels // self.heads)).transpose(1, 2)

    def _attend(self, x: Tensor, mask: Tensor) -> Tensor:
        split, nodes = self._split(x).contiguous(), x.size(1)
        form = self.key.weight.t() @ self.query.weight / math.sqrt(split.size(-1))
        scores = split @ form @ split.mT  # eq. 4
        scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        votes = scores.sum(dim=1, keepdim=True) if self.selection == SELECTIONS[0] else scores  # eq. 6
        allowed = mask[:, :, None] & mask[:, None, :] & ~torch.eye(nodes, dtype=torch.bool, device=x.device)
        # Eq. 7. The k extra columns let a graph with fewer nodes take the same path.
        votes = votes.detach().where(allowed[:, None], -math.inf)
        top = functional.pad(votes, (0, self.k), value=-math.inf).topk(self.k)
        selected, chosen = top.values > -math.inf, top.indices.clamp_max(nodes - 1).expand(-1, self.heads, -1, -1)
        # Eqs. 8 and 9, on the k scores alone. The lowest finite number stands for -inf, so an empty row gives no NaN.
        kept = scores.gather(-1, chosen).masked_fill(~selected, torch.finfo(scores.dtype).min)
        # A softmax over so short a last axis is not vectorised.
        weights = kept.mT.softmax(dim=-2).mT * selected
        return torch.zeros_like(scores).scatter_add_(-1, chosen, weights).to(self.key.weight.dtype)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels}, heads={self.heads}, k={self.k}, selection={self.selection!r})"
