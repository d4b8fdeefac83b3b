"""SA-GCN's selective attention block."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import DenseGCNConv
from torch_geometric.utils import scatter

from aspectgraph.errors import InputError
from aspectgraph.models.conv.checks import ValueChecks, check_features, shaped_as

SELECTIONS = ("head-independent", "head-dependent")
MASKINGS = ("exclude", "multiply")
# Graphs up to the first size are padded alike. Those above the second are not padded, but scored in blocks of rows.
_SMALL, _LARGE = 16, 512
_BLOCK_ROWS = 256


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
    with k or fewer others it selects them all. Of nodes that tie, it selects the first.

    Args:
        channels: The size of the node features, a multiple of `heads`.
        heads: The number of attention heads.
        k: How many nodes each one selects.
        selection: ``head-independent`` selects once, by the sum of the heads' scores (eq. 8);
            ``head-dependent`` lets each head select its own (eq. 9).
        masking: ``exclude`` leaves the nodes that are not selected out of the softmax. ``multiply`` is eqs. 8 and 9
            as printed: their scores are multiplied by 0, so they keep a share of the weight.

    Shapes:
        - input: `x` ``[batch, nodes, channels]`` with `mask` ``[batch, nodes]``; or flat, `x`
          ``[nodes, channels]`` with `batch` ``[nodes]``
        - output: as `x`, with zeros at padding; and ``[batch, heads, nodes, nodes]`` with
          `return_attention`, where row p holds the weights that node p gives
    """

    def __init__(
        self, channels: int, heads: int = 4, k: int = 3, selection: str = "head-independent", masking: str = "exclude"
    ) -> None:
        super().__init__()
        if selection not in SELECTIONS:
            raise InputError(f"There is no selection {selection!r}. Choose {' or '.join(SELECTIONS)}.")
        if masking not in MASKINGS:
            raise InputError(f"There is no masking {masking!r}. Choose {' or '.join(MASKINGS)}.")
        if min(channels, heads, k) < 1 or channels % heads:
            raise InputError(
                f"channels={channels}, heads={heads}, k={k}: make each 1 or more, and channels a multiple of heads."
            )
        self.channels, self.heads, self.k, self.selection, self.masking = channels, heads, k, selection, masking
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
        batch_size: int | None = None,
        max_num_nodes: int | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Run the block, on dense `x` with a `mask`, or on flat `x` with a `batch`.

        Args:
            x: The node features.
            mask: For dense `x`, false at the padding. A single row stands for all graphs.
            return_attention: Return the attention too.
            batch: For flat `x`, each node's graph, in any order. Without it there is one graph.
            batch_size: The number of graphs in `batch`.
            max_num_nodes: A bound on the nodes in any of them. With this and `batch_size`, nothing is read back from
                a GPU, and the layer compiles whole and exports.
        """
        check_features(x)
        if x.dim() not in (2, 3) or x.size(-1) != self.channels:
            raise InputError(f"x is {list(x.shape)}. Give [nodes, {self.channels}] or [batch, nodes, {self.channels}].")
        if mask is not None and x.dim() == 2:
            raise InputError("Flat x takes `batch=`, not a mask. With a mask, give x as [batch, nodes, channels].")
        if batch is not None and x.dim() != 2:
            raise InputError("Dense x takes `mask=`, not a batch vector. With `batch=`, give x as [nodes, channels].")
        checks = ValueChecks(may_read=x.is_cpu or batch_size is None or max_num_nodes is None)
        may_split = checks.raises and not return_attention and x.numel() > 0
        if batch is None:
            dense = x[None] if x.dim() == 2 else x
            mask = _checked_mask(mask, dense, checks)
            if may_split and (dense.size(1) > _LARGE or _is_mostly_padding(mask)) and mask.any():
                rows = mask.flatten().nonzero().flatten()
                out = self._by_size(dense.flatten(0, 1).index_select(0, rows), rows // mask.size(1))
                return out.new_zeros(mask.numel(), self.channels).index_add(0, rows, out).view(x.shape)
            dense = dense.masked_fill(~mask[..., None], 0)
            gathered, attention = self._dense(dense, mask)
            out = self._update(dense, gathered).view(x.shape)
        else:
            batch, sizes, width = _checked_batch(batch, x, batch_size, max_num_nodes, checks)
            if may_split:
                return self._by_size(x, batch)
            gathered, attention = self._flat(x, batch, sizes, width)
            out = self._update(x, gathered)
        out = checks.nan_if_failed(out)
        return (out, checks.nan_if_failed(attention)) if return_attention else out

    def _by_size(self, x: Tensor, batch: Tensor) -> Tensor:
        """Run the graphs of like size together, so that a large one doesn't pad the others."""
        batch, order = batch.sort(stable=True)
        size_class, parts, places = batch.bincount().clamp_min(_SMALL).log2().ceil()[batch], [], []
        for one in size_class.unique():
            _, graph, sizes = batch[size_class == one].unique_consecutive(return_inverse=True, return_counts=True)
            rows, width = order[size_class == one], int(sizes.max())
            # Blocks keep the features of k nodes for each, which for a very large k is more than its row of scores.
            if self.masking == "exclude" and width > max(_LARGE, self.k * self.channels // self.heads):
                parts.append(self._in_blocks(x.index_select(0, rows), graph))
            else:
                parts.append(self._flat(x.index_select(0, rows), graph, sizes, width)[0])
            places.append(rows)
        return self._update(x, torch.cat(parts).index_select(0, torch.cat(places).argsort()))

    def _flat(self, x: Tensor, batch: Tensor, sizes: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """A·H·W and the attention, by way of one table. PyG's `to_dense_batch` would need `batch` sorted."""
        rank = (batch * x.size(0) + torch.arange(x.size(0), device=x.device)).argsort().argsort()
        place = rank - (sizes.cumsum(0) - sizes).index_select(0, batch)
        cells, mask = batch * width + place.clamp_max(width - 1), torch.arange(width, device=x.device) < sizes[:, None]
        dense = x.new_zeros(mask.numel(), self.channels).index_put((cells,), x)
        gathered, attention = self._dense(dense.view(*mask.shape, self.channels), mask)
        return gathered.flatten(0, 1).index_select(0, cells), attention

    def _dense(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """A·H·W and the attention, for a table of graphs that is padded with zeros."""
        keys, queries = self._keys_and_queries(x)
        attention = scores = _precise(keys @ queries.mT)  # eq. 4
        if x.size(1):
            nodes = torch.arange(x.size(1), device=x.device)
            allowed = (mask[:, :, None] & mask[:, None, :] & (nodes[:, None] != nodes))[:, None]
            chosen, selected = self._select(scores, allowed)
            kept, zeros = scores.gather(-1, chosen), torch.zeros_like(scores)
            if self.masking == "exclude":  # Eqs. 8 and 9.
                attention = zeros.scatter_add_(-1, chosen, _softmax_among(kept, selected))
            else:
                attention = _softmax_among(zeros.scatter_add_(-1, chosen, kept.masked_fill(~selected, 0)), allowed)
        attention = attention.to(self.key.weight.dtype)
        # An attention's rows sum to 1, so `DenseGCNConv` has no degrees to divide by, and gives A·H·W.
        heads = zip(self.convs, attention.unbind(1), strict=True)
        return torch.cat([conv(x, adjacency, add_loop=False) for conv, adjacency in heads], dim=-1), attention

    def _in_blocks(self, x: Tensor, batch: Tensor) -> Tensor:
        """A·H·W for flat `x` with a sorted `batch`, in memory that grows only as the nodes do.

        A block of rows is scored against the graphs that it touches, and only each row's choice is kept.
        """
        (keys, queries), own, choices = self._keys_and_queries(x), self._projected(x), []
        nodes = torch.arange(len(x), device=x.device)
        firsts, ends = (torch.searchsorted(batch, batch, side=side).tolist() for side in ("left", "right"))
        for start in range(0, len(x), _BLOCK_ROWS):
            rows = slice(start, min(start + _BLOCK_ROWS, len(x)))
            columns = slice(firsts[start], ends[rows.stop - 1])
            scores = _precise(keys.detach()[:, rows] @ queries.detach()[:, columns].mT)  # eq. 4
            allowed = (batch[rows, None] == batch[columns]) & (nodes[rows, None] != nodes[columns])
            chosen, selected = self._select(scores, allowed)
            choices.append(torch.where(selected, chosen + columns.start, nodes[rows, None]))
        # [heads, nodes, k]. Where a node has too few others to select, it stands there itself, with no weight.
        chosen, heads = torch.cat(choices, dim=1), torch.arange(self.heads, device=x.device)[:, None, None]
        kept = _precise((keys[:, :, None] * queries[heads, chosen]).sum(-1))
        weights = _softmax_among(kept, chosen != nodes[:, None]).to(own.dtype)  # Eqs. 8 and 9.
        gathered = (weights[..., None] * self._by_head(own)[heads, chosen]).sum(2)
        return gathered.transpose(0, 1).flatten(1)

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, self.channels // self.heads)).transpose(-2, -3)

    def _keys_and_queries(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Both are `[..., heads, nodes, size]`, and their product is eq. 4. The keys take both matrices."""
        queries = self._by_head(x).contiguous()
        return queries @ (self.key.weight.t() @ self.query.weight / math.sqrt(queries.size(-1))), queries

    def _select(self, scores: Tensor, allowed: Tensor) -> tuple[Tensor, Tensor]:
        """Eqs. 6 and 7: each row's k best columns, and which of those are real, as a row may have fewer."""
        votes = scores.detach().sum(dim=-3, keepdim=True) if self.selection == SELECTIONS[0] else scores.detach()
        votes, columns, values = votes.where(allowed, -math.inf), [], []
        # `topk` would settle ties by the padding and the device. `max` always gives the first.
        for _ in range(self.k):
            value, column = votes.max(dim=-1, keepdim=True)
            votes = votes.scatter(-1, column, -math.inf)
            columns.append(column)
            values.append(value)
        return torch.cat(columns, -1).expand(*scores.shape[:-1], -1), torch.cat(values, -1) != -math.inf

    def _projected(self, x: Tensor) -> Tensor:
        """H·W, of all heads side by side."""
        return functional.linear(x, torch.cat([conv.lin.weight for conv in self.convs]))  # type: ignore[union-attr, misc]

    def _update(self, x: Tensor, gathered: Tensor) -> Tensor:
        """Eqs. 10 and 11, given A·H·W."""
        own = self._projected(x)
        return ((gathered + own).relu() + own).to(self.key.weight.dtype)

    def __repr__(self) -> str:
        masking = "" if self.masking == MASKINGS[0] else f", masking={self.masking!r}"
        options = f"heads={self.heads}, k={self.k}, selection={self.selection!r}{masking}"
        return f"{type(self).__name__}({self.channels}, {options})"


def _precise(scores: Tensor) -> Tensor:
    return scores.to(torch.promote_types(scores.dtype, torch.float32))


def _softmax_among(scores: Tensor, included: Tensor) -> Tensor:
    """Over the included columns of each row. A row that has none gets zeros."""
    scores = scores.masked_fill(~included, torch.finfo(scores.dtype).min)  # With -inf, such a row would be NaN.
    return scores.mT.softmax(dim=-2).mT * included  # A softmax over a short last axis is not vectorised.


def _is_mostly_padding(mask: Tensor) -> bool:
    """Only on a CPU is the answer free, and worth acting on."""
    return mask.is_cpu and 2 * int(mask.sum()) < mask.numel()


def _checked_mask(mask: Tensor | None, x: Tensor, checks: ValueChecks) -> Tensor:
    """`[batch, nodes]`, Boolean."""
    if mask is None:
        return torch.ones_like(x[..., 0], dtype=torch.bool)
    if mask.shape != x.shape[:2] and mask.shape != (1, x.size(1)) and mask.shape != (x.size(1),):
        raise InputError(f"x is {list(x.shape)}, but mask is {list(mask.shape)}. Give [batch, nodes] or [1, nodes].")
    if mask.dtype != torch.bool:
        checks.fail_if((mask != 0) & (mask != 1), "mask holds more than 0 and 1. Give true at nodes, false at padding.")
    nodes = x[..., 0] if mask.shape == x.shape[:2] else x[:1, :, 0]
    return shaped_as(torch.atleast_2d(mask.bool()), nodes).expand(x.shape[:2])


def _checked_batch(
    batch: Tensor, x: Tensor, batch_size: int | None, max_num_nodes: int | None, checks: ValueChecks
) -> tuple[Tensor, Tensor, int]:
    """Each node's graph, each graph's size, and the width of a table that holds them."""
    batch = checks.batch(batch, x, batch_size)
    sizes = scatter(torch.ones_like(batch), batch, 0, batch_size, "sum")
    if max_num_nodes is None:
        return batch, sizes, int(sizes.max()) if sizes.numel() else 0
    checks.fail_if(sizes > max_num_nodes, "A graph has more nodes than `max_num_nodes=`. Raise that, or leave it out.")
    return batch, sizes, max_num_nodes
