"""A batch of our graphs as padded tables of words, the form that most published models are written in."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.data import Data

from aspectgraph.errors import InputError
from aspectgraph.graphs.structures import word_edges
from aspectgraph.graphs.view import BatchView


@dataclass
class DenseWords:
    """The words of a batch, without its stop nodes, on the batch's device.

    Attributes:
        mask: ``[graphs, longest]``, false at the padding.
        aspect_mask: ``[graphs, longest]``, true at the aspect's words.
        adj: ``[graphs, longest, longest]``, floats: 1 between two words that share an edge, either way round, and 0
            on the diagonal.
        nodes: ``[graphs, longest]``, each word's node in the batch.
    """

    mask: Tensor
    aspect_mask: Tensor
    adj: Tensor
    nodes: Tensor
    _num_nodes: int = field(repr=False)

    @cached_property
    def distance(self) -> Tensor:
        """``[graphs, longest, longest]``, the edges between two words; -1 at the padding, or with no path."""
        frontier = torch.diag_embed(self.mask)
        distance, steps = frontier.long() - 1, 0
        while frontier.any():
            frontier, steps = (frontier.float() @ self.adj.float() > 0) & (distance < 0), steps + 1
            distance = distance.masked_fill(frontier, steps)
        return distance

    def pad(self, values: Tensor) -> Tensor:
        """From a row for each node of the batch to ``[graphs, longest, ...]``, with zeros at the padding."""
        if len(values) != self._num_nodes:
            raise InputError(f"The batch has {self._num_nodes} nodes, but there are {len(values)} rows. Give one each.")
        table = values.index_select(0, self.nodes.flatten()).unflatten(0, self.mask.shape)
        return table.masked_fill(~self.mask.view(*self.mask.shape, *[1] * (values.dim() - 1)), 0)


def to_dense_words(batch: Data) -> DenseWords:
    """The words and the undirected tree of one of our graphs, or of a batch of them, as padded tables."""
    graphs = BatchView(batch)
    count, longest = len(graphs.lengths), int(graphs.lengths.max())
    cells, columns = graphs.graph * longest + graphs.position, torch.arange(longest, device=graphs.device)
    source, target = word_edges(graphs, graphs.edge_index())
    adj = torch.zeros(count * longest * longest, dtype=torch.bool, device=graphs.device)
    adj = adj.index_fill(0, cells[source] * longest + graphs.position[target], True).view(count, longest, longest)
    nodes = cells.new_zeros(count * longest).index_copy(0, cells, graphs.words).view(count, longest)
    mask = columns < graphs.sizes[:, None]
    adj = ((adj | adj.mT) & (columns[:, None] != columns)).float()
    return DenseWords(mask, batch.aspect_mask.bool()[nodes] & mask, adj, nodes, graphs.num_nodes)
