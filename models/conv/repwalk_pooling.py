"""RepWalk's walk as a readout for any graph."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import global_add_pool

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import UNREACHED, bfs_depth, bfs_parent_edge, check_ids, check_shapes
from aspectgraph.models.conv.repwalk_conv import RepWalkConv, types_of


class RepWalkPooling(nn.Module):
    r"""Sums the nodes, each weighted by the chance that a walk from the roots stops on it.

    .. math:: r = \sum_i \alpha_i x_i, \qquad \alpha_i = p(i, \text{stop}) \prod_{e \in \text{path}(i)} p(e)

    These are eqs. 1 to 3 of Zheng et al. (2020), with :math:`p` as in `RepWalkConv`. The paths are those
    of `spanning_tree`, so the graph may have cycles, and it needs no stop nodes. The roots carry paths
    but have :math:`\alpha = 0`, as has any node with no path from one.

    Args:
        in_channels: The size of the node features.
        num_relations: The number of edge types.
        relation_channels: The size of :math:`\theta_r`.

    Shapes:
        - input: `x` ``[nodes, in_channels]``; `edge_index` ``[2, edges]``; `edge_type` ``[edges]``;
          `root_mask` ``[nodes]``; `batch` ``[nodes]``
        - output: ``[graphs, in_channels]``; and :math:`\alpha`, ``[nodes]``, with `return_weights`
    """

    def __init__(self, in_channels: int, num_relations: int = 1, relation_channels: int = 50) -> None:
        super().__init__()
        self.in_channels, self.num_relations = in_channels, num_relations
        self.conv = RepWalkConv(in_channels, num_relations + 1, relation_channels)  # The last relation is to stop.

    def reset_parameters(self) -> None:
        self.conv.reset_parameters()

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
        """Pool. `root_mask` and `batch` may also follow `edge_index` directly, as PyG's `Sequential` passes them.

        Args:
            x: The node features.
            edge_index: The edges, in any order. The walk follows their direction.
            edge_type: Each edge's type, if the layer has several.
            root_mask: Marks the roots. Without it, every node that has no parent is one.
            batch: Each node's graph. Without it there is one graph.
            return_weights: Return each node's weight too.
            max_depth: The walk goes no further than so many edges.
            dim_size: The number of graphs. With this and `max_depth`, nothing is read back from the device.
        """
        if edge_type is not None and edge_type.dtype == torch.bool:
            edge_type, root_mask, batch = None, edge_type, root_mask if batch is None else batch
        check_shapes(edge_index, edge_type, root_mask, x.size(0))
        edge_index, edge_type = edge_index.long(), types_of(edge_index, edge_type, self.num_relations).long()
        checked = max_depth is None and not torch.compiler.is_compiling()
        if checked:
            check_ids("edge_index", edge_index, x.size(0))
            check_ids("edge_type", edge_type, self.num_relations)
        roots = root_mask
        if roots is None:
            roots = torch.ones_like(x[:, 0], dtype=torch.bool).index_fill(0, edge_index[1], False)
        depth = bfs_depth(edge_index, roots, max_depth)
        if checked and root_mask is None and (depth == UNREACHED).any():
            raise InputError(
                "Some nodes lie on or below a cycle that no root leads to, as in any undirected graph. "
                "Mark where the walk starts with `root_mask=`."
            )
        alpha = self._weights(x, edge_index, edge_type, roots, bfs_parent_edge(edge_index, depth, edge_type), max_depth)
        out = global_add_pool(alpha[:, None] * x, batch, dim_size)  # eq. 3
        return (out, alpha) if return_weights else out

    def _weights(
        self, x: Tensor, edge_index: Tensor, edge_type: Tensor, roots: Tensor, edges: Tensor, max_depth: int | None
    ) -> Tensor:
        """Eqs. 1 and 2. One more node, of zeros, is everyone's stop node, and the parent of those that have none."""
        count = x.size(0)
        rows = torch.arange(count + 1, device=x.device)
        nodes, extra = rows[:-1], rows[-1:]
        tree = torch.stack([torch.cat([edge_index[0], extra]).index_select(0, edges), nodes])
        stops = torch.stack([nodes, extra.expand(count)])
        types = [functional.pad(edge_type, (0, 1)).index_select(0, edges), torch.full_like(nodes, self.num_relations)]
        log_p = self.conv.log_probabilities(x, torch.cat([tree, stops], dim=1), torch.cat(types), rows)
        log_open, log_stop = log_p[:count], log_p[count:]
        if (mask := self.conv.log_edge_mask()) is not None:
            log_open = log_open + functional.pad(mask, (0, 1)).index_select(0, edges)
        reach, _ = self.conv.path_products(log_open, tree, count + 1, max_depth, functional.pad(roots, (0, 1)))
        return (reach[:-1] * log_stop.exp()).masked_fill(roots, 0)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, num_relations={self.num_relations})"
