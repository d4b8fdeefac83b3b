"""What RepWalk's two layers share: eq. 1, which scores the edges, and the ways in which PyG hands them a graph."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.parameter import UninitializedParameter, is_lazy
from torch.utils.hooks import RemovableHandle
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import get_embeddings, is_sparse, to_edge_index

from aspectgraph.errors import InputError
from aspectgraph.graphs.spanning import check_shapes
from aspectgraph.models.conv.checks import ValueChecks, check_features, shaped_as

_COMPILED_NODES = 2**16  # Compiled code takes the rounds for so many nodes, so that all smaller batches can share it.
_CLOSED = 1e-20  # Added to an explainer's mask, so that a closed edge has a logarithm and a gradient.


def longest_path(num_nodes: int) -> int:
    """A bound on the edges in a path, for pointer doubling that is given none."""
    return max(num_nodes, _COMPILED_NODES) if torch.compiler.is_compiling() else num_nodes


def log_sigmoid(scores: Tensor) -> Tensor:
    """In float32 at least: long sums of small logarithms need more bits than half precision has."""
    return functional.logsigmoid(scores.to(torch.promote_types(scores.dtype, torch.float32)))


def _node_features(x: Tensor, rows: Tensor | None) -> Tensor:
    return x if rows is None else functional.pad(x, (0, 0, 0, 1))[rows]


class WalkWeights(nn.Module):
    """The weights of eq. 1: `weight` is W_p, `relation` holds each θ_r, and `bias` is b_p."""

    def _make_weights(self, in_channels: int, num_relations: int, relation_channels: int, dropout: float = 0) -> None:
        self.in_channels, self.dropout = in_channels, nn.Dropout(dropout)
        # The halves of W_p that meet q_u and q_v, side by side.
        shape = (in_channels, 2, relation_channels)
        self.weight = nn.Parameter(torch.empty(shape)) if in_channels >= 0 else UninitializedParameter()
        self.relation = nn.Parameter(torch.empty(num_relations, relation_channels))
        self.bias = nn.Parameter(torch.empty(()))
        self._draw_weights()

    def _draw_weights(self) -> None:
        if not is_lazy(self.weight):
            nn.init.xavier_uniform_(self.weight.view(2 * self.in_channels, -1))
        nn.init.xavier_uniform_(self.relation)
        nn.init.zeros_(self.bias)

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


class WalkLayer(MessagePassing):
    """A layer whose messages are the logarithms of the edges' probabilities."""

    in_channels: int
    num_relations: int
    propagate: Callable[..., Tensor]

    @property
    def _weights(self) -> WalkWeights:
        raise NotImplementedError

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self._weights._draw_weights()

    def _read_graph(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_type: Tensor | None,
        root_mask: Tensor | None,
        max_depth: int | None,
        checks: ValueChecks,
        rows: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The edges, their types and the roots, checked. `edge_index` may be a sparse `adj_t`."""
        check_features(x)
        if x.dim() != 2:
            raise InputError(f"x is {list(x.shape)}. Give [nodes, channels].")
        if max_depth is not None and max_depth < 0:
            raise InputError(f"max_depth is {max_depth}. Give 0 or more, or None for no bound.")
        num_nodes = x.size(0) if rows is None else rows.size(0)
        if is_sparse(edge_index):
            if [edge_index.size(0), edge_index.size(1)] != [num_nodes, num_nodes]:
                raise InputError(f"There are {num_nodes} nodes. Give adj_t a row and a column for each.")
            edge_index, values = to_edge_index(edge_index.clone())  # PyG marks what it is given as coalesced.
            edge_index = edge_index.flip(0)
            if edge_type is None and self.num_relations > 1 and not values.is_floating_point():
                edge_type = values
            else:
                checks.fail_if(values != 1, "adj_t has values other than 1, but these layers take no edge weights.")
        check_shapes(edge_index, edge_type, root_mask, num_nodes)
        edge_index = checks.indices("edge_index", edge_index, num_nodes)
        if root_mask is not None:
            root_mask = shaped_as(root_mask, x[:, 0] if rows is None else rows)
        if edge_type is not None:
            edge_type = checks.ids("edge_type", shaped_as(edge_type, edge_index[0]), self.num_relations)
        elif self.num_relations > 1:
            raise InputError(f"The layer has {self.num_relations} relations. Pass `edge_type=`, with each edge's.")
        return edge_index, torch.zeros_like(edge_index[0]) if edge_type is None else edge_type, root_mask

    def _downward(self, edge_index: Tensor) -> Tensor:
        """Edges in this layer's flow as edges from parent to child, or the other way round."""
        return edge_index if self.flow == "source_to_target" else edge_index.flip(0)

    def _log_probabilities(
        self, x: Tensor, edge_index: Tensor, edge_type: Tensor, rows: Tensor | None = None
    ) -> Tensor:
        """The logarithm of eq. 1 for each edge, plus that of its mask while PyG's `Explainer` runs."""
        weights = self._weights
        if weights.in_channels < 0:
            weights._materialize(x.size(1))
        # One product over the nodes stands for a bilinear form per edge. Without dropout, and unless the relations are
        # very many, they fold into W_p as well, and an edge then gathers two numbers rather than two vectors.
        relations, relation_channels = weights.relation.shape
        folded = not (self.training and weights.dropout.p) and relations <= 2 * relation_channels
        weight = weights.weight @ weights.relation.t() if folded else weights.weight
        halves = (x @ weight.flatten(1)).unflatten(1, weight.shape[1:])
        if rows is not None:
            halves = functional.pad(halves, (0, 0, 0, 0, 0, 1))
        # edge_updater_type: (halves: Tensor, edge_type: Tensor, rows: Optional[Tensor], folded: bool)
        log_p = self.edge_updater(edge_index, halves=halves, edge_type=edge_type, rows=rows, folded=folded)
        mask = self._explainers_mask(_node_features(x, rows), edge_index, edge_type) if self.explain else None
        return log_p if mask is None else log_p + (mask.to(log_p.dtype).clamp_min(0) + _CLOSED).log()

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
        weights, parent, child = self._weights, edge_index_j, edge_index_i
        if rows is not None:
            parent, child = rows.index_select(0, parent), rows.index_select(0, child)
        ends = torch.stack([2 * parent, 2 * child + 1])
        if folded:
            cells = ends * halves.size(2) + edge_type
            scores = halves.flatten().index_select(0, cells.flatten()).view_as(cells).sum(0)
        else:
            theta = weights.dropout(weights.relation.index_select(0, edge_type))
            scores = (halves.flatten(0, 1).index_select(0, ends.flatten()).view(2, *theta.shape).sum(0) * theta).sum(1)
        return log_sigmoid(scores + weights.bias)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, num_relations={self.num_relations})"

    # PyG's explainers expect a layer to send features and return features. Ours send logarithms, which a mask of 0
    # would open wide, so every explainer's mask is made to multiply the edges' probabilities instead.

    def explain_message(self, inputs: Tensor, dim_size: int | None) -> Tensor:
        return inputs  # The mask is already in the log-probabilities.

    @MessagePassing.explain.setter
    def explain(self, explain: bool | None) -> None:
        self.__dict__.pop("explain_message", None)  # GraphMaskExplainer has just put one of its own there.
        MessagePassing.explain.fset(self, explain)

    @property
    def out_channels(self) -> int:
        """The width of the gates that `GraphMaskExplainer` learns for this layer."""
        return self.in_channels

    def _explainers_mask(self, x: Tensor, edge_index: Tensor, edge_type: Tensor) -> Tensor | None:
        if self._edge_mask is not None:
            return self._edge_mask.sigmoid() if self._apply_sigmoid else self._edge_mask
        # GraphMaskExplainer reads these three, and works out `message_scale` from them.
        self.latest_source_embeddings, self.latest_target_embeddings = x.detach()[self._downward(edge_index)]
        self.latest_messages = (self._weights.relation @ self._weights.weight[:, 0].t()).detach()[edge_type]
        return getattr(self, "message_scale", None)

    def register_forward_hook(self, hook: Callable[..., Any], **options: bool) -> RemovableHandle:
        """As torch's. But `get_embeddings`, which `PGExplainer` calls, gets the nodes' features as the output."""
        if getattr(hook, "__module__", None) != get_embeddings.__module__:
            return super().register_forward_hook(hook, **options)

        def show_features(layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], _: object) -> None:
            given = inspect.signature(layer.forward).bind(*args, **kwargs).arguments
            hook(layer, args, _node_features(given["x"], given.get("rows")))

        return super().register_forward_hook(show_features, with_kwargs=True)
