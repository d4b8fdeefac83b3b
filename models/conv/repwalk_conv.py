"""RepWalk's replicated random walk, as a message-passing layer."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import MessagePassing

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import check_ids, check_shapes
from aspectgraph.matmul import project
from aspectgraph.models.kernels.dropout import Dropout

_REMEDY = "Give each edge once, from parent to child, with no self-loops; spanning_tree makes any graph so."


def types_of(edge_index: Tensor, edge_type: Tensor | None, num_relations: int) -> Tensor:
    if edge_type is None and num_relations > 1:
        raise InputError(f"The layer has {num_relations} relations, so it needs each edge's. Pass `edge_type=`.")
    return torch.zeros_like(edge_index[0]) if edge_type is None else edge_type


class RepWalkConv(MessagePassing):
    r"""The probability that a replica, starting at a root, reaches each node of a forest.

    An edge :math:`e = (u, r, v)` is open with the probability (Zheng et al. 2020, eq. 1)

    .. math:: p(e) = \sigma([q_u; q_v]^\top W_p \theta_r + b_p),

    and a node's reach is the product of :math:`p(e)` along its path (eq. 2). The products are sums of
    logarithms, formed by pointer doubling in :math:`\lceil \log_2 \text{depth} \rceil` rounds.

    Args:
        in_channels: The size of the node features.
        num_relations: The number of edge types.
        relation_channels: The size of :math:`\theta_r`.
        check: Raise a clear error unless the graph is a forest. The check reads from the device, so it
            is left out when `max_depth` is given. A node whose path is then not unique, or is too long
            for the rounds that `max_depth` allows, gets NaN.
        dropout: The dropout on each edge's :math:`\theta_r`.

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
    ) -> None:
        super().__init__(aggr="add", node_dim=0)
        self.dropout = Dropout(dropout)
        self.in_channels, self.num_relations, self.check = in_channels, num_relations, check
        # The halves of W_p that meet q_u and q_v, side by side.
        self.weight = nn.Parameter(torch.empty(in_channels, 2, relation_channels))
        self.relation = nn.Parameter(torch.empty(num_relations, relation_channels))
        self.bias = nn.Parameter(torch.empty(()))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.xavier_uniform_(self.weight.view(2 * self.in_channels, -1))
        nn.init.xavier_uniform_(self.relation)
        nn.init.zeros_(self.bias)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_type: Tensor | None = None,
        max_depth: int | None = None,
        return_edge_probabilities: bool = False,
        rows: Tensor | None = None,
        root_mask: Tensor | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Run the walk. `root_mask` may also follow the edges directly, as PyG's `Sequential` passes it.

        Args:
            x: The node features.
            edge_index: The edges, in any order.
            edge_type: Each edge's type, if the layer has several.
            max_depth: A bound on the edges in any path. With it, nothing is read back from the device.
            return_edge_probabilities: Return each edge's probability too.
            rows: Lets nodes share features: node i has ``x[rows[i]]``, and ``len(x)`` stands for zeros.
            root_mask: Marks the roots. Each has reach 1, whatever leads to it, and a node with no path
                from one has 0. Without it, every node that has no parent is a root.
        """
        if root_mask is None and edge_type is not None and edge_type.dtype == torch.bool:
            edge_type, root_mask = None, edge_type
        elif root_mask is None and isinstance(max_depth, Tensor) and max_depth.dim():
            max_depth, root_mask = None, max_depth
        num_nodes = x.size(0) if rows is None else rows.size(0)
        check_shapes(edge_index, edge_type, root_mask, num_nodes)
        edge_type = types_of(edge_index, edge_type, self.num_relations)
        checked = self.check and max_depth is None and not torch.compiler.is_compiling()
        if checked:
            check_ids("edge_index", edge_index, num_nodes)
            check_ids("edge_type", edge_type, self.num_relations)
            if (shared := torch.bincount(edge_index[1], minlength=1) > 1).any():
                raise InputError(
                    f"The graph is not a forest: node {int(shared.nonzero()[0])} has several parents. {_REMEDY}"
                )
        log_p = self.log_probabilities(x, edge_index, edge_type, rows)
        if (mask := self.log_edge_mask()) is not None:
            log_p = log_p + mask
        reach, valid = self.path_products(log_p, edge_index, num_nodes, max_depth, root_mask)
        if checked and not valid.all():
            raise InputError(
                f"The graph is not a forest: node {int((~valid).nonzero()[0])} is on or below a cycle. {_REMEDY}"
            )
        reach = reach.masked_fill(~valid, math.nan)
        return (reach, log_p.exp()) if return_edge_probabilities else reach

    def log_probabilities(self, x: Tensor, edge_index: Tensor, edge_type: Tensor, rows: Tensor | None) -> Tensor:
        """Eq. 1, with one matrix product over the nodes in place of a bilinear form per edge."""
        halves = project(x, self.weight.flatten(1).t())
        source, target = edge_index[0], edge_index[1]
        if rows is not None:
            halves = functional.pad(halves, (0, 0, 0, 1))
            source, target = rows.index_select(0, source), rows.index_select(0, target)
        halves = halves.view(-1, self.relation.size(1))
        ends = halves.index_select(0, 2 * source) + halves.index_select(0, 2 * target + 1)
        scores = (ends * self.dropout(self.relation.index_select(0, edge_type))).sum(1) + self.bias
        # Long sums of small logarithms need more bits than bfloat16 has.
        return functional.logsigmoid(scores.to(torch.promote_types(scores.dtype, torch.float32)))

    def log_edge_mask(self) -> Tensor | None:
        """What PyG's `Explainer` adds to each edge's log-probability, while it runs."""
        if not self.explain:
            return None
        mask = self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        return mask.clamp_min(torch.finfo(mask.dtype).tiny).log()

    def path_products(
        self, log_p: Tensor, edge_index: Tensor, num_nodes: int, max_depth: int | None, root_mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Eq. 2, and whether each node has one path, to a node without a parent."""
        source, target = edge_index[0], edge_index[1]
        nodes = torch.arange(num_nodes, device=log_p.device)
        parents = torch.zeros_like(nodes).scatter_add(0, target, torch.ones_like(target))
        total = log_p.new_zeros(num_nodes).scatter_add(0, target, log_p)
        if root_mask is not None:
            parents, total = parents.masked_fill(root_mask, 0), total.masked_fill(root_mask, 0)
        # A node with several parents points at itself, like a root, but is not one.
        ancestor = torch.where(parents == 1, nodes.scatter(0, target, source), nodes)
        # Each node holds the sum from its ancestor down to itself, and each round doubles that stretch.
        stretch = 1
        while stretch < (num_nodes if max_depth is None else max_depth):
            if max_depth is None and not torch.compiler.is_compiling() and not parents[ancestor].any():
                break
            total = total + self.propagate(torch.stack([ancestor, nodes]), total=total)
            ancestor, stretch = ancestor.index_select(0, ancestor), 2 * stretch
        reach = total.exp() if root_mask is None else total.exp() * root_mask.index_select(0, ancestor)
        return reach, parents.index_select(0, ancestor) == 0

    def message(self, total_j: Tensor) -> Tensor:
        return total_j

    def explain_message(self, inputs: Tensor, dim_size: int | None) -> Tensor:
        # PyG would scale these messages by the edge mask, which in log space opens a masked edge wide.
        return inputs

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, num_relations={self.num_relations})"
