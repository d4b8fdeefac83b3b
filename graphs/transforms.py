"""The steps that make a syntax graph, as PyG transforms for anyone's trees.

`SpanningTree` takes any graph. The others take one whose edges point from parent to child.
"""

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import scatter

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import reroot_forest, spanning_tree
from aspectgraph.graphs.trees import check_heads


def _mask(data: Data, mask: str) -> Tensor:
    if mask not in data:
        raise InputError(f"The graph has no {mask}. Add a Boolean per node, or name yours with `mask=`.")
    return data[mask]


def _fields(data: Data) -> tuple[list[str], list[str]]:
    """The names of the tensors with a row per node, and of those with a row per edge."""
    tensors = [key for key, value in data.items() if isinstance(value, Tensor) and key not in ("edge_index", "ptr")]
    per_edge = [key for key in tensors if data.is_edge_attr(key) and (key != "y" or data.num_edges > 1)]
    per_node = [key for key in tensors if data.is_node_attr(key) and (key != "y" or data.num_nodes > 1)]
    return [key for key in per_node if key not in per_edge], per_edge


class SpanningTree(BaseTransform):
    """Keep the edges of `spanning_tree`, and their attributes. A node with no path from a root stays, with no edge.

    Args:
        mask: The attribute that marks the roots.
    """

    def __init__(self, mask: str = "root_mask") -> None:
        self.mask = mask

    def forward(self, data: Data) -> Data:
        _, per_edge = _fields(data)
        data.edge_index, kept = spanning_tree(data.edge_index, _mask(data, self.mask))
        for key in per_edge:
            data[key] = data[key].index_select(data.__cat_dim__(key, data[key]), kept.nonzero().flatten())
        return data

    def __repr__(self) -> str:
        return f"SpanningTree(mask={self.mask!r})"


class Reroot(BaseTransform):
    """Hang a tree from its first marked node. A tree with no marked node stays as it is.

    In a batch, each graph has its own first. If the graph has a `root_mask`, that moves too.

    Args:
        num_relations: A turned edge of type t gets the type t + `num_relations`, and back again, so a
            layer needs twice as many. `None` swaps t with t ^ 1, as a `Vocabulary` numbers them.
        mask: The attribute that marks the nodes.
    """

    def __init__(self, num_relations: int | None = None, mask: str = "aspect_mask") -> None:
        self.num_relations, self.mask = num_relations, mask

    def forward(self, data: Data) -> Data:
        marked, (source, target) = _mask(data, self.mask).bool(), data.edge_index
        if (shared := torch.bincount(target, minlength=1) > 1).any():
            raise InputError(
                f"Node {int(shared.nonzero()[0])} has two parents. Give each edge once, from parent to child."
            )
        heads = target.new_full(marked.shape, -1).index_copy(0, target, source)
        check_heads(heads.tolist())
        graph = torch.zeros_like(heads) if data.batch is None else data.batch
        nodes = torch.arange(len(heads), device=heads.device)
        first = scatter(nodes.masked_fill(~marked, len(nodes)), graph, reduce="min")[graph]
        turned = reroot_forest(heads, nodes == first)[0][target] != source
        if "root_mask" in data:
            data.root_mask = torch.where(first < len(nodes), nodes == first, data.root_mask)
        data.edge_index = torch.where(turned, data.edge_index.flip(0), data.edge_index)
        if "edge_type" in data:
            kind, count = data.edge_type, self.num_relations
            data.edge_type = torch.where(turned, kind ^ 1 if count is None else (kind + count) % (2 * count), kind)
        return data

    def __repr__(self) -> str:
        return f"Reroot({self.num_relations})"


class AddStopNodes(BaseTransform):
    """Give node i a child n + i whose features are zeros, and add `stop_mask`.

    Args:
        edge_type: The type of the new edges.
    """

    def __init__(self, edge_type: int) -> None:
        self.edge_type = edge_type

    def forward(self, data: Data) -> Data:
        count = data.num_nodes
        if "edge_type" not in data:
            data.edge_type = torch.zeros_like(data.edge_index[0])
        per_node, per_edge = _fields(data)
        for key in per_node + per_edge:
            fill = self.edge_type if key == "edge_type" else 0
            data[key] = torch.cat([data[key], data[key].new_full((count, *data[key].shape[1:]), fill)])
        nodes = torch.arange(2 * count, device=data.edge_index.device)
        data.edge_index = torch.cat([data.edge_index, nodes.view(2, count)], dim=1)
        data.stop_mask, data.num_nodes = nodes >= count, 2 * count
        return data

    def __repr__(self) -> str:
        return f"AddStopNodes({self.edge_type})"


class ContractAspect(BaseTransform):
    """Merge the marked nodes into the first of them, which takes over their edges.

    Floating-point features are averaged; others keep the first node's. If the marked nodes were not
    connected, the result has a cycle, which suits a GCN but not `RepWalkConv`.

    Args:
        mask: The attribute that marks the nodes.
    """

    def __init__(self, mask: str = "aspect_mask") -> None:
        self.mask = mask

    def forward(self, data: Data) -> Data:
        marked = _mask(data, self.mask).nonzero().flatten()
        if len(marked) < 2:
            return data
        per_node, per_edge = _fields(data)
        kept = torch.ones(data.num_nodes, dtype=torch.bool, device=marked.device)
        kept[marked[1:]] = False
        renumbered = kept.cumsum(0) - 1
        renumbered[marked] = merged = int(marked[0])
        edge_index = renumbered[data.edge_index]
        first_edge = {(a, b): edge for edge, (a, b) in reversed(list(enumerate(edge_index.t().tolist())))}
        first_edge.pop((merged, merged), None)
        edges = marked.new_tensor(sorted(first_edge.values()))
        for key in per_node:
            values, data[key] = data[key], data[key][kept]
            if values.is_floating_point():
                data[key][merged] = values[marked].mean(0)
            elif key == "root_mask":
                data[key][merged] = values[marked].any()
        for key in per_edge:
            data[key] = data[key][edges]
        data.edge_index, data.num_nodes = edge_index[:, edges], int(kept.sum())
        return data
