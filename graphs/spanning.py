"""The tree algorithms, on tensors and for a whole batch: a breadth-first search, and rerooting."""

from collections.abc import Iterator
from itertools import count

import torch
from torch import Tensor

from aspectgraph.errors import InputError

UNREACHED = 2**40


def check_ids(name: str, ids: Tensor, limit: int) -> None:
    """Raise unless the ids run from 0 to below `limit`. This reads from the device."""
    if ids.numel() and not 0 <= int(ids.min()) <= int(ids.max()) < limit:
        raise InputError(f"{name} runs from {int(ids.min())} to {int(ids.max())}. Keep it within 0 to {limit - 1}.")


def check_shapes(edge_index: Tensor, edge_type: Tensor | None, root_mask: Tensor | None, num_nodes: int) -> None:
    """Raise unless the tensors fit one another. This reads nothing from the device."""
    if edge_index.dim() != 2 or edge_index.size(0) != 2:
        raise InputError(f"edge_index is {list(edge_index.shape)}. Give [2, edges].")
    if edge_type is not None and edge_type.is_floating_point():
        raise InputError(
            "edge_type holds floats, but these layers take no edge weights. Give each edge's type as an id."
        )
    if edge_type is not None and edge_type.dtype == torch.bool:
        raise InputError("edge_type is Boolean. Give each edge's type as an id, and the roots as `root_mask=`.")
    if not isinstance(root_mask, Tensor | None):
        raise InputError(f"root_mask is {root_mask!r}. Give a Boolean for each node, and a bound as `max_depth=`.")
    if edge_type is not None and edge_type.shape != edge_index.shape[1:]:
        raise InputError(
            f"edge_index has {edge_index.size(1)} edges, but edge_type is {list(edge_type.shape)}. Whatever adds or "
            "drops edges must do the same to their types, as in edge_type[edge_mask]."
        )
    if root_mask is not None and (root_mask.dtype != torch.bool or root_mask.shape != (num_nodes,)):
        raise InputError(
            f"root_mask is {root_mask.dtype} {list(root_mask.shape)}. Give a Boolean for each node; "
            "torch_geometric.utils.index_to_mask makes that from node numbers."
        )


def bfs_depth(edge_index: Tensor, roots: Tensor, max_depth: int | None = None) -> Tensor:
    """Each node's distance from the nearest root, or `UNREACHED`.

    With `max_depth` the search ends there, and reads nothing back from the device.
    """
    if max_depth is None and torch.compiler.is_compiling():
        return _compiled_bfs_depth(edge_index, roots)
    source, target = edge_index[0], edge_index[1]
    depth = torch.where(roots, 0, UNREACHED)
    for _ in count() if max_depth is None else range(max_depth):
        before, depth = depth, depth.scatter_reduce(0, target, depth.index_select(0, source) + 1, "amin")
        if max_depth is None and torch.equal(before, depth):
            break
    return depth


# The number of rounds depends on the graph, so the compiler is given the whole search as one operator.
@torch.library.custom_op("aspectgraph::bfs_depth", mutates_args=())
def _compiled_bfs_depth(edge_index: Tensor, roots: Tensor) -> Tensor:
    return bfs_depth(edge_index, roots)


_compiled_bfs_depth.register_fake(lambda _, roots: torch.empty_like(roots, dtype=torch.long))


def bfs_parent_edge(edge_index: Tensor, depth: Tensor, edge_type: Tensor | None = None) -> Tensor:
    """The edge by which the search first comes to each node; the number of edges where none does.

    Ties go to the lowest source, and among parallel edges to the lowest type.
    """
    source, target = edge_index[0], edge_index[1]
    edges = torch.arange(source.size(0), device=source.device)
    tied = depth.index_select(0, source) + 1 == depth.index_select(0, target)
    for key in (source, edges) if edge_type is None else (source, edge_type.long(), edges):
        key = key.masked_fill(~tied, UNREACHED)
        lowest = torch.full_like(depth, UNREACHED).scatter_reduce(0, target, key, "amin")
        tied = tied & (key == lowest.index_select(0, target))
    return lowest.clamp_max(source.size(0))


def spanning_tree(edge_index: Tensor, roots: Tensor) -> tuple[Tensor, Tensor]:
    """The breadth-first forest from all marked nodes, along the edges' direction.

    Ties go to the lowest source node, so the order of the edges doesn't matter. A node with no path from
    a root is left with no edge.

    Args:
        edge_index: ``[2, edges]``, of one graph or a whole batch.
        roots: ``[nodes]``, Boolean.

    Returns:
        The edges that are kept, in their order, and the ``[edges]`` mask that picks them, as
        `torch_geometric.utils.dropout_edge` returns them.
    """
    check_shapes(edge_index, None, roots, roots.numel())
    check_ids("edge_index", edge_index, len(roots))
    edge_index = edge_index.long()
    kept = roots.new_zeros(edge_index.size(1) + 1).index_fill(
        0, bfs_parent_edge(edge_index, bfs_depth(edge_index, roots)), True
    )
    return edge_index[:, kept[:-1]], kept[:-1]


def _ancestors(parents: Tensor, max_nodes: int | None) -> Iterator[Tensor]:
    """Each node's ancestor 1, 2, 4, ... edges up, or its root if that is nearer, for trees of at most `max_nodes`."""
    ancestors = parents.where(parents >= 0, torch.arange(len(parents), device=parents.device))
    for _ in range(((max_nodes or len(parents)) - 1).bit_length()):
        yield ancestors
        ancestors = ancestors.index_select(0, ancestors)


def forest_depth(parents: Tensor, max_nodes: int | None = None) -> Tensor:
    """The edges between each node and its root. The arguments are as for `reroot_forest`."""
    depth = (parents >= 0).long()
    for ancestors in _ancestors(parents, max_nodes):
        depth = depth + depth.index_select(0, ancestors)
    return depth


def reroot_forest(parents: Tensor, roots: Tensor, max_nodes: int | None = None) -> tuple[Tensor, Tensor]:
    """Hang each tree from its marked node, by turning the edges above that. This reads nothing from the device.

    Args:
        parents: Each node's parent, or -1.
        roots: Marks one node at most in each tree. An unmarked tree stays as it is.
        max_nodes: A bound on the size of any one tree, which saves rounds.

    Returns:
        The new parents; and for each node, the old child of the edge that now leads to it, which is the node
        itself unless that edge has turned.
    """
    on_path = roots.long()  # Each round doubles the stretch above the marked nodes in which this is positive.
    for ancestors in _ancestors(parents, max_nodes):
        on_path = on_path.index_add(0, ancestors, on_path)
    nodes = torch.arange(len(parents) + 1, device=parents.device)  # The spare node takes the edges that don't turn.
    turned_into = parents.where((on_path > 0) & (parents >= 0), len(parents))
    children = nodes.scatter(0, turned_into, nodes[:-1])[:-1]
    return children.where(children != nodes[:-1], parents).masked_fill(roots, -1), children


def with_stop_edges(edge_index: Tensor, edge_type: Tensor, num_nodes: int, stop_type: int) -> tuple[Tensor, Tensor]:
    """The edges, followed by one from each node i to its stop node, which is `num_nodes + i`."""
    stops = torch.arange(2 * num_nodes, dtype=edge_index.dtype, device=edge_index.device).view(2, num_nodes)
    return torch.cat([edge_index, stops], dim=1), torch.cat([edge_type, edge_type.new_full((num_nodes,), stop_type)])
