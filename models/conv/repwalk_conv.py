"""RepWalk's replicated random walk, as a message-passing layer."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from aspectgraph.errors import InputError
from aspectgraph.models.conv.checks import ValueChecks
from aspectgraph.models.conv.walk_layer import WalkLayer, WalkWeights, longest_path

_REMEDY = "Give each edge once, from parent to child, with no self-loops; spanning_tree makes any graph so."


class RepWalkConv(WalkLayer, WalkWeights):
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
            for the rounds that `max_depth` allows, gets NaN; so do all nodes if an id is out of range.
        dropout: The dropout on each edge's :math:`\theta_r`.
        flow: With ``target_to_source``, the edges point from child to parent.

    Shapes:
        - input: `x` ``[nodes, in_channels]``; `edge_index` ``[2, edges]``, from parent to child, or a sparse
          `adj_t` ``[nodes, nodes]``; `edge_type` ``[edges]``; `root_mask` ``[nodes]``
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
        self.num_relations, self.check = num_relations, check
        self._make_weights(in_channels, num_relations, relation_channels, dropout)

    @property
    def _weights(self) -> WalkWeights:
        return self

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
            edge_index: The edges, in any order; or a sparse adjacency matrix, transposed as in PyG.
            edge_type: Each edge's type, if the layer has several.
            root_mask: Marks the roots. Each has reach 1, whatever leads to it, and a node with no path
                from one has 0. Without it, every node that has no parent is a root.
            max_depth: A bound on the edges in any path. With it, nothing is read back from the device.
            return_edge_probabilities: Return each edge's probability too.
            rows: Lets nodes share features: node i has ``x[rows[i]]``, and ``len(x)`` stands for zeros.
        """
        checks = ValueChecks(may_read=self.check and max_depth is None)
        edge_index, edge_type, root_mask = self._read_graph(
            x, edge_index, edge_type, root_mask, max_depth, checks, rows
        )
        rows = None if rows is None else checks.indices("rows", rows, x.size(0) + 1)
        child = self._downward(edge_index)[1]
        parents = child.new_zeros(x.size(0) if rows is None else rows.size(0))
        parents = parents.scatter_add(0, child, torch.ones_like(child))
        log_p = self._log_probabilities(x, edge_index, edge_type, rows)
        reach, no_one_path = self._path_products(log_p, edge_index, parents, max_depth, root_mask)
        shared = parents > 1
        for faults, cause in ((shared, "has several parents"), (no_one_path, "is on or below a cycle")):
            if checks.raises and faults.any():
                raise InputError(f"The graph is not a forest: node {int(faults.nonzero()[0])} {cause}. {_REMEDY}")
        reach = checks.nan_if_failed(reach.masked_fill(shared | no_one_path, math.nan)).to(self.bias.dtype)
        return (reach, checks.nan_if_failed(log_p.exp()).to(reach.dtype)) if return_edge_probabilities else reach

    def _path_products(
        self, log_p: Tensor, edge_index: Tensor, parents: Tensor, max_depth: int | None, root_mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Eq. 2, and which nodes lack a single path from the top of a tree. `parents` counts each node's."""
        (parent, child), num_nodes = self._downward(edge_index), parents.size(0)
        nodes = torch.arange(num_nodes, device=log_p.device)
        # propagate_type: (total: Tensor, log_p: Optional[Tensor])
        total = self.propagate(edge_index, total=log_p.new_zeros(num_nodes), log_p=log_p)
        if root_mask is not None:
            parents, total = parents.masked_fill(root_mask, 0), total.masked_fill(root_mask, 0)
        # A node with several parents points at itself, like a root, but is not one.
        ancestor = torch.where(parents == 1, nodes.scatter(0, child, parent), nodes)
        # Each node holds the sum from its ancestor down to itself, and each round doubles that stretch.
        stretch, compiling = 1, torch.compiler.is_compiling()
        longest = longest_path(num_nodes) if max_depth is None else max_depth
        while stretch < longest:
            if max_depth is None and not compiling and not parents[ancestor].any():
                break
            total = total + self.propagate(self._downward(torch.stack([ancestor, nodes])), total=total, log_p=None)
            ancestor, stretch = ancestor.index_select(0, ancestor), 2 * stretch
        reach = total.exp() if root_mask is None else total.exp() * root_mask.index_select(0, ancestor)
        return reach, parents.index_select(0, ancestor) != 0

    def message(self, total_j: Tensor, log_p: Tensor | None) -> Tensor:
        """A given edge carries its log-probability, and an edge from an ancestor the sum that the ancestor holds."""
        return total_j if log_p is None else log_p
