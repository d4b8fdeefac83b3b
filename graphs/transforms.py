"""PyG transforms that do to anyone's trees what our builder and SA-GCN do to theirs, in bulk, by code of their own.

`SpanningTree` takes any graph. The others take one whose edges point from parent to child. On a `Batch`, each gives
the batch of the graphs transformed singly.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import scatter

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import reroot_forest, spanning_tree, with_stop_edges
from aspectgraph.graphs.trees import check_heads


def _mask(data: Data, mask: str) -> Tensor:
    if mask not in data:
        raise InputError(f"The graph has no {mask}. Add a Boolean per node, or name yours with `mask=`.")
    return data[mask]


def _fields(data: Data) -> tuple[list[str], list[str]]:
    """The names of the tensors with a row per node, and of those with a row per edge."""
    tensors = [
        key for key, value in data.items() if isinstance(value, Tensor) and key not in ("edge_index", "ptr", "batch")
    ]
    per_edge = [key for key in tensors if data.is_edge_attr(key) and (key != "y" or data.num_edges > 1)]
    per_node = [key for key in tensors if data.is_node_attr(key) and (key != "y" or data.num_nodes > 1)]
    return [key for key in per_node if key not in per_edge], per_edge


def _graph_by_graph(transform: Callable[[Data], Data], batch: Batch) -> Batch:
    """`to_data_list` won't do here: it drops the fields, and misses the edits, that came after the batch was made."""
    (per_node, per_edge), ptr = _fields(batch), batch.ptr.tolist()
    owners = batch.batch[batch.edge_index[0]]
    edges_of = owners.argsort(stable=True).split(torch.bincount(owners, minlength=len(ptr) - 1).tolist())
    graphs = []
    for first, last, edges in zip(ptr, ptr[1:], edges_of, strict=False):
        fields = {key: batch[key][first:last] for key in per_node} | {key: batch[key][edges] for key in per_edge}
        graph = Data(edge_index=batch.edge_index[:, edges] - first, num_nodes=last - first, **fields)
        graphs.append(transform(graph))
    result = Batch.from_data_list(graphs)
    for key in set(batch.keys()) - set(result.keys()):
        result[key] = batch[key]
        if key in batch._slice_dict:
            result._slice_dict[key], result._inc_dict[key] = batch._slice_dict[key], batch._inc_dict[key]
    return result


class SpanningTree(BaseTransform):
    """Keep the edges of `spanning_tree`, and their attributes. A node with no path from a root stays, with no edge.

    Args:
        mask: The attribute that marks the roots.
    """

    def __init__(self, mask: str = "root_mask") -> None:
        self.mask = mask

    def forward(self, data: Data) -> Data:
        if isinstance(data, Batch):
            return _graph_by_graph(self, data)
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
        if isinstance(data, Batch):
            return _graph_by_graph(self, data)
        count, (per_node, per_edge) = data.num_nodes, _fields(data)
        for key in {*per_node, *per_edge} - {"edge_type"}:
            data[key] = torch.cat([data[key], data[key].new_zeros(count, *data[key].shape[1:])])
        edge_type = data.edge_type if "edge_type" in data else torch.zeros_like(data.edge_index[0])
        data.edge_index, data.edge_type = with_stop_edges(data.edge_index, edge_type, count, self.edge_type)
        data.stop_mask, data.num_nodes = torch.arange(2 * count, device=edge_type.device) >= count, 2 * count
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
        if isinstance(data, Batch):
            return _graph_by_graph(self, data)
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
