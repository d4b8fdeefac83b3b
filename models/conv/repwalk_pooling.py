"""RepWalk's walk as a readout for any graph."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import global_add_pool
from torch_geometric.utils import scatter

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import UNREACHED, bfs_depth
from aspectgraph.models.conv.checks import ValueChecks
from aspectgraph.models.conv.walk_layer import WalkLayer, WalkWeights, log_sigmoid, longest_path

_LEAST_LOG = -1e30  # Stands for the logarithm of 0, since -inf marks the edges that a round leaves out.


def _log_sum_exp(values: Tensor, index: Tensor, size: int) -> Tensor:
    """Of the values at each index; 0 where all are -inf, or there are none."""
    largest = values.new_full((size,), torch.finfo(values.dtype).min).scatter_reduce(0, index, values.detach(), "amax")
    total = scatter((values - largest.index_select(0, index)).exp(), index, 0, size, "sum")
    return (largest + total.masked_fill(total == 0, 1).log()).masked_fill(total == 0, 0)


def _below_a_cycle(downward: Tensor, reached: Tensor) -> Tensor:
    """The nodes from which a climb, by each node's lowest parent, never comes to one that the walk has `reached`."""
    nodes = torch.arange(reached.size(0), device=reached.device)
    lowest_parent = torch.full_like(nodes, UNREACHED).scatter_reduce(0, downward[1], downward[0], "amin")
    ancestor, stretch = torch.where(reached, nodes, lowest_parent), 1
    while stretch < longest_path(reached.size(0)):
        ancestor, stretch = ancestor.index_select(0, ancestor), 2 * stretch
    return ~reached.index_select(0, ancestor)


class RepWalkPooling(WalkLayer):
    r"""Sums the nodes, each weighted by the chance that a walk from the roots stops on it.

    .. math::
        r = \sum_i p(i, \text{stop}) \, \rho_i \, x_i, \qquad
        \rho_i = \operatorname{mean}_{j \in P(i)} \rho_j \, p(j, i)

    The reach :math:`\rho` is 1 at a root. :math:`P(i)` are the parents of node i that are one level nearer the roots,
    and :math:`p` is as in `RepWalkConv`. On a forest these are eqs. 1 to 3 of Zheng et al. (2020), but the graph may
    have cycles, and it needs no stop nodes. The roots carry paths but have no weight, nor has a node with no path from
    one. Each level is one `propagate`, a log-sum-exp.

    Args:
        in_channels: The size of the node features, or -1 to take it from the first input.
        num_relations: The number of edge types.
        relation_channels: The size of :math:`\theta_r`.
        flow: With ``target_to_source`` the walk goes against the edges, as a sampled subgraph needs.

    Shapes:
        - input: `x` ``[nodes, in_channels]``; `edge_index` ``[2, edges]``, or a sparse `adj_t` ``[nodes, nodes]``;
          `edge_type` ``[edges]``; `root_mask` ``[nodes]``; `batch` ``[nodes]``
        - output: ``[graphs, in_channels]``; and the nodes' weights, ``[nodes]``, with `return_weights`
    """

    def __init__(
        self, in_channels: int, num_relations: int = 1, relation_channels: int = 50, flow: str = "source_to_target"
    ) -> None:
        super().__init__(aggr=None, flow=flow, node_dim=0)
        self.num_relations = num_relations
        self.conv = WalkWeights()
        self.conv._make_weights(in_channels, num_relations + 1, relation_channels)  # The last relation is to stop.

    @property
    def _weights(self) -> WalkWeights:
        return self.conv

    @property
    def in_channels(self) -> int:  # type: ignore[override]
        return self.conv.in_channels

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_type: Tensor | None = None,
        root_mask: Tensor | None = None,
        batch: Tensor | None = None,
        return_weights: bool = False,
        max_depth: int | None = None,
        dim_size: int | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Pool.

        Args:
            x: The node features.
            edge_index: The edges, in any order; or a sparse adjacency matrix, transposed as in PyG. Parallel edges
                count like any others.
            edge_type: Each edge's type, if the layer has several.
            root_mask: Marks the roots. Without it, every node that has no parent is one.
            batch: Each node's graph. Without it there is one graph.
            return_weights: Return each node's weight too.
            max_depth: The walk goes no further than so many edges.
            dim_size: The number of graphs. With this and `max_depth`, nothing is read back from the device.
        """
        checks = ValueChecks(may_read=max_depth is None)
        edge_index, edge_type, root_mask = self._read_graph(x, edge_index, edge_type, root_mask, max_depth, checks)
        batch = None if batch is None else checks.batch(batch, x, dim_size)
        downward, roots = self._downward(edge_index), root_mask
        if roots is None:
            roots = scatter(torch.ones_like(edge_type), downward[1], 0, x.size(0), "sum") == 0
        depth = bfs_depth(downward, roots, max_depth)
        unreached = depth == UNREACHED
        if root_mask is None:
            checks.fail_if(
                unreached if max_depth is None else _below_a_cycle(downward, ~unreached),
                "Some nodes lie on or below a cycle that no root leads to, as in any undirected graph. "
                "Mark where the walk starts with `root_mask=`.",
            )
        conv = self.conv
        log_p = self._log_probabilities(x, edge_index, edge_type)  # eq. 1
        log_stop = log_sigmoid(x @ (conv.weight[:, 0] @ conv.relation[-1]) + conv.bias)  # A stop node's features are 0.
        alpha = (self._log_reach(log_p, edge_index, depth, max_depth) + log_stop).exp()  # eq. 2
        alpha = checks.nan_if_failed(alpha.masked_fill(roots | unreached, 0)).to(conv.bias.dtype)
        out = global_add_pool(alpha[:, None] * x, batch, dim_size)  # eq. 3
        return (out, alpha) if return_weights else out

    def _log_reach(self, log_p: Tensor, edge_index: Tensor, depth: Tensor, max_depth: int | None) -> Tensor:
        parent, child = self._downward(edge_index)
        level = depth.index_select(0, child)
        level = level.where(depth.index_select(0, parent) + 1 == level, 0)  # No round takes the other edges.
        parents = scatter((level > 0).to(log_p.dtype), child, 0, depth.size(0), "sum")
        log_p = log_p.clamp_min(_LEAST_LOG) - parents.clamp_min(1).log().index_select(
            0, child
        )  # This makes each sum a mean.
        if max_depth is None and torch.compiler.is_compiling():
            return _compiled_log_reach(log_p, parent, child, level, depth.size(0))
        total = log_p.new_zeros(depth.size(0))
        for step in range(1, (_levels(level) if max_depth is None else max_depth) + 1):
            # propagate_type: (total: Tensor, log_p: Tensor)
            total = total + self.propagate(edge_index, total=total, log_p=log_p.where(level == step, -math.inf))
        return total

    def message(self, total_j: Tensor, log_p: Tensor) -> Tensor:
        return total_j + log_p

    def aggregate(self, inputs: Tensor, index: Tensor, dim_size: int) -> Tensor:
        return _log_sum_exp(inputs, index, dim_size)


def _levels(level: Tensor) -> int:
    return int(level.max()) if level.numel() else 0


# Without `max_depth`, the number of rounds depends on the graph. So the compiler gets them as one operator, and their
# gradient as another.
@torch.library.custom_op("aspectgraph::log_reach", mutates_args=())
def _compiled_log_reach(log_p: Tensor, parent: Tensor, child: Tensor, level: Tensor, nodes: int) -> Tensor:
    total = log_p.new_zeros(nodes)
    for step in range(1, _levels(level) + 1):
        total += _log_sum_exp(total[parent] + log_p.where(level == step, -math.inf), child, nodes)
    return total


@torch.library.custom_op("aspectgraph::log_reach_gradient", mutates_args=())
def _gradient(of_total: Tensor, shares: Tensor, parent: Tensor, child: Tensor, level: Tensor) -> Tensor:
    """From the deepest level up, each node hands its gradient to its parents, by their edges' shares of its reach."""
    for step in range(_levels(level), 0, -1):
        of_total = of_total.index_add(0, parent, (shares * of_total[child]).where(level == step, 0))
    return (shares * of_total[child]).where(level > 0, 0)


def _backward(context: Any, of_total: Tensor) -> tuple[Tensor | None, ...]:
    log_p, parent, child, level, total = context.saved_tensors
    return _gradient(of_total, (total[parent] + log_p - total[child]).exp(), parent, child, level), *[None] * 4


@_compiled_log_reach.register_fake
def _shape_of_log_reach(log_p: Tensor, parent: Tensor, child: Tensor, level: Tensor, nodes: int) -> Tensor:
    if torch.onnx.is_in_onnx_export():
        raise InputError("In ONNX the walk takes a fixed number of steps. Give it as `max_depth=`.")
    return log_p.new_empty(nodes)


_gradient.register_fake(lambda of_total, shares, *_: torch.empty_like(shares))
_compiled_log_reach.register_autograd(
    _backward, setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:4], output)
)
