"""RepWalk's replicated random walk, as a message-passing layer."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parameter import UninitializedParameter, is_lazy
from torch_geometric.nn import MessagePassing

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import check_ids, check_shapes

_COMPILED_NODES = 2**16  # Compiled code takes the rounds for so many nodes, so that all smaller batches can share it.
_REMEDY = "Give each edge once, from parent to child, with no self-loops; spanning_tree makes any graph so."


def types_of(edge_index: Tensor, edge_type: Tensor | None, num_relations: int) -> Tensor:
    if edge_type is None and num_relations > 1:
        raise InputError(f"The layer has {num_relations} relations, so it needs each edge's. Pass `edge_type=`.")
    return torch.zeros_like(edge_index[0]) if edge_type is None else edge_type.long()


def log_sigmoid(scores: Tensor) -> Tensor:
    """In float32 at least: long sums of small logarithms need more bits than half precision has."""
    return functional.logsigmoid(scores.to(torch.promote_types(scores.dtype, torch.float32)))


class RepWalkConv(MessagePassing):
    r"""The probability that a replica, starting at a root, reaches each node of a forest.

    An edge :math:`e = (u, r, v)` is open with the probability (Zheng et al. 2020, eq. 1)

    .. math:: p(e) = \sigma([q_u; q_v]^\top W_p \theta_r + b_p),

    and a node's reach is the product of :math:`p(e)` along its path (eq. 2). `edge_update` scores the edges, and
    `propagate` sums the logarithms: once over the given edges, and then by pointer doubling, in
    :math:`\lceil \log_2 \text{depth} \rceil` rounds over edges from each node's ever further ancestor.

    Args:
        in_channels: The size of the node features, or -1 to take it from the first input.
        num_relations: The number of edge types.
        relation_channels: The size of :math:`\theta_r`.
        check: Raise a clear error unless the graph is a forest. The check reads from the device, so it
            is left out when `max_depth` is given. A node whose path is then not unique, or is too long
            for the rounds that `max_depth` allows, gets NaN.
        dropout: The dropout on each edge's :math:`\theta_r`.
        flow: With ``target_to_source``, the edges point from child to parent.

    Shapes:
        - input: `x` ``[nodes, in_channels]``; `edge_index` ``[2, edges]``, from parent to child;
          `edge_type` ``[edges]``; `root_mask` ``[nodes]``
        - output: ``[nodes]``, 1 at a root; and ``[edges]`` with `return_edge_probabilities`
    """

    def __init__(
        self,
        in_channels: int,
        num_relations: int = 1,
        relation_channels: int = 50,
        check: bool = True,
        dropout: float = 0.0,
        flow: str = "source_to_target",
    ) -> None:
        super().__init__(aggr="add", flow=flow, node_dim=0)
        self.in_channels, self.num_relations, self.check = in_channels, num_relations, check
        self.dropout = nn.Dropout(dropout)
        # The halves of W_p that meet q_u and q_v, side by side.
        shape = (in_channels, 2, relation_channels)
        self.weight = nn.Parameter(torch.empty(shape)) if in_channels >= 0 else UninitializedParameter()
        self.relation = nn.Parameter(torch.empty(num_relations, relation_channels))
        self.bias = nn.Parameter(torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if not is_lazy(self.weight):
            nn.init.xavier_uniform_(self.weight.view(2 * self.in_channels, -1))
        nn.init.xavier_uniform_(self.relation)
        nn.init.zeros_(self.bias)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_type: Tensor | None = None,
        root_mask: Tensor | None = None,
        max_depth: int | None = None,
        return_edge_probabilities: bool = False,
        rows: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Run the walk.

        Args:
            x: The node features.
            edge_index: The edges, in any order.
            edge_type: Each edge's type, if the layer has several.
            root_mask: Marks the roots. Each has reach 1, whatever leads to it, and a node with no path
                from one has 0. Without it, every node that has no parent is a root.
            max_depth: A bound on the edges in any path. With it, nothing is read back from the device.
            return_edge_probabilities: Return each edge's probability too.
            rows: Lets nodes share features: node i has ``x[rows[i]]``, and ``len(x)`` stands for zeros.
        """
        num_nodes = x.size(0) if rows is None else rows.size(0)
        check_shapes(edge_index, edge_type, root_mask, num_nodes)
        edge_index = edge_index.long()
        edge_type = types_of(edge_index, edge_type, self.num_relations)
        checked = self.check and max_depth is None and not torch.compiler.is_compiling()
        if checked:
            check_ids("edge_index", edge_index, num_nodes)
            check_ids("edge_type", edge_type, self.num_relations)
            if (shared := torch.bincount(self._downward(edge_index)[1], minlength=1) > 1).any():
                raise InputError(
                    f"The graph is not a forest: node {int(shared.nonzero()[0])} has several parents. {_REMEDY}"
                )
        log_p = self._log_probabilities(x, edge_index, edge_type, rows)
        reach, valid = self._path_products(log_p, edge_index, num_nodes, max_depth, root_mask)
        if checked and not valid.all():
            raise InputError(
                f"The graph is not a forest: node {int((~valid).nonzero()[0])} is on or below a cycle. {_REMEDY}"
            )
        reach = reach.masked_fill(~valid, math.nan).to(self.bias.dtype)
        return (reach, log_p.exp().to(reach.dtype)) if return_edge_probabilities else reach

    def _downward(self, edge_index: Tensor) -> Tensor:
        """Edges in this layer's flow as edges from parent to child, or the other way round."""
        return edge_index if self.flow == "source_to_target" else edge_index.flip(0)

    def _log_probabilities(
        self, x: Tensor, edge_index: Tensor, edge_type: Tensor, rows: Tensor | None = None
    ) -> Tensor:
        """The logarithm of eq. 1 for each edge, plus that of its mask while PyG's `Explainer` runs."""
        if self.in_channels < 0:
            self._materialize(x.size(1))
        # One product over the nodes stands for a bilinear form per edge. Without dropout, and unless the relations are
        # very many, they fold into W_p as well, and an edge then gathers two numbers rather than two vectors.
        folded = not (self.training and self.dropout.p) and self.num_relations <= 2 * self.relation.size(1)
        weight = self.weight @ self.relation.t() if folded else self.weight
        halves = (x @ weight.flatten(1)).unflatten(1, weight.shape[1:])
        if rows is not None:
            halves = functional.pad(halves, (0, 0, 0, 0, 0, 1))
        # edge_updater_type: (halves: Tensor, edge_type: Tensor, rows: Optional[Tensor], folded: bool)
        log_p = self.edge_updater(edge_index, halves=halves, edge_type=edge_type, rows=rows, folded=folded)
        if not self.explain:
            return log_p
        mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        return log_p + mask.clamp_min(torch.finfo(mask.dtype).tiny).log()

    def edge_update(
        self,
        edge_index_j: Tensor,
        edge_index_i: Tensor,
        halves: Tensor,
        edge_type: Tensor,
        rows: Tensor | None,
        folded: bool,
    ) -> Tensor:
        """Eq. 1, as a logarithm. `halves` holds each node's share of the score as a parent, and as a child."""
        parent, child = edge_index_j, edge_index_i
        if rows is not None:
            parent, child = rows.index_select(0, parent), rows.index_select(0, child)
        ends = torch.stack([2 * parent, 2 * child + 1])
        if folded:
            scores = (
                halves.flatten().index_select(0, (ends * self.num_relations + edge_type).flatten()).view(2, -1).sum(0)
            )
        else:
            theta = self.dropout(self.relation.index_select(0, edge_type))
            scores = (halves.flatten(0, 1).index_select(0, ends.flatten()).view(2, *theta.shape).sum(0) * theta).sum(1)
        return log_sigmoid(scores + self.bias)

    def _path_products(
        self, log_p: Tensor, edge_index: Tensor, num_nodes: int, max_depth: int | None, root_mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Eq. 2, and whether each node has one path, to a node without a parent."""
        parent, child = self._downward(edge_index)
        nodes = torch.arange(num_nodes, device=log_p.device)
        parents = torch.zeros_like(nodes).scatter_add(0, child, torch.ones_like(child))
        # propagate_type: (total: Tensor, log_p: Optional[Tensor])
        total = self.propagate(edge_index, total=log_p.new_zeros(num_nodes), log_p=log_p)
        if root_mask is not None:
            parents, total = parents.masked_fill(root_mask, 0), total.masked_fill(root_mask, 0)
        # A node with several parents points at itself, like a root, but is not one.
        ancestor = torch.where(parents == 1, nodes.scatter(0, child, parent), nodes)
        # Each node holds the sum from its ancestor down to itself, and each round doubles that stretch.
        stretch, compiling = 1, torch.compiler.is_compiling()
        longest = max(num_nodes, _COMPILED_NODES if compiling else 0) if max_depth is None else max_depth
        while stretch < longest:
            if max_depth is None and not compiling and not parents[ancestor].any():
                break
            total = total + self.propagate(self._downward(torch.stack([ancestor, nodes])), total=total, log_p=None)
            ancestor, stretch = ancestor.index_select(0, ancestor), 2 * stretch
        reach = total.exp() if root_mask is None else total.exp() * root_mask.index_select(0, ancestor)
        return reach, parents.index_select(0, ancestor) == 0

    def message(self, total_j: Tensor, log_p: Tensor | None) -> Tensor:
        """A given edge carries its log-probability, and an edge from an ancestor the sum that the ancestor holds."""
        return total_j if log_p is None else log_p

    def explain_message(self, inputs: Tensor, dim_size: int | None) -> Tensor:
        # PyG would scale these messages by the edge mask, which in log space opens a masked edge wide.
        return inputs

    def _materialize(self, in_channels: int) -> None:
        self.in_channels = in_channels
        self.weight.materialize((in_channels, 2, self.relation.size(1)))  # type: ignore[union-attr]
        nn.init.xavier_uniform_(self.weight.view(2 * in_channels, -1))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars or is_lazy(self.weight))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        if is_lazy(self.weight) and not is_lazy(stored := state_dict.get(f"{prefix}weight", self.weight)):
            self._materialize(stored.size(0))
        super()._load_from_state_dict(state_dict, prefix, *others)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, num_relations={self.num_relations})"
