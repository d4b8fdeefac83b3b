"""SA-GCN (Hou, Huang, Wang, Huang, He and Zhou, 2019)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseGCNConv
from torch_geometric.utils import segment, softmax

from aspectgraph.graphs.layout import Layout, pointers, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import AspectClassifier, Trace
from aspectgraph.models.config import SAGCNConfig
from aspectgraph.models.conv.selective_conv import SelectiveAttentionConv, reset_summing, unnormalised
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.models.kernels.dropout import Dropout


class SAGCN(AspectClassifier):
    """A GCN on the dependency tree, then blocks in which each node selects k others by attention.

    In the dense graphs, slot 0 is the aspect node and word i has slot i + 1. The aspect's words hand
    their edges to slot 0, and their own slots are padding.
    """

    config_class = SAGCNConfig
    evidence_words = None

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        config, size = self.config, self.config.hidden_size
        self.term_scorer = nn.Sequential(nn.Linear(self.channels, size), nn.Tanh(), nn.Linear(size, 1), nn.Tanh())
        inputs = [self.channels, *[size] * config.tree_layers][: config.tree_layers]
        self.tree = nn.ModuleList(reset_summing(DenseGCNConv(channels, size, bias=False)) for channels in inputs)
        self.projection = nn.Identity() if inputs else nn.Linear(self.channels, size, bias=False)
        self.blocks = nn.ModuleList(
            SelectiveAttentionConv(size, config.heads, config.k, config.selection) for _ in range(config.blocks)
        )
        self.classifier = nn.Sequential(nn.Linear(size, size), nn.Tanh(), nn.Linear(size, self.num_classes))  # eq. 12
        self.dropout = Dropout(config.dropout)

    def forward(self, batch: Any) -> Tensor:
        return self.trace(batch).logits

    def _term(self, encoded: Encoded) -> Tensor:
        device, lengths = encoded.x.device, encoded.term_lengths
        pieces = encoded.x.index_select(0, to_device(encoded.term_rows, device))
        graph = to_device(np.repeat(np.arange(len(lengths)), lengths), device)
        weights = softmax(self.term_scorer(pieces).to(pieces.dtype), graph, num_nodes=len(lengths))  # eq. 1
        return segment(weights * pieces, to_device(pointers(lengths), device))  # eq. 2

    def _nodes(self, encoded: Encoded, layout: Layout, slots: int) -> tuple[Tensor, Tensor]:
        device, count = encoded.x.device, len(layout.lengths)
        rows, mask = np.zeros((count, slots), np.int64), np.zeros((count, slots), bool)
        rows[layout.graph_of_word, layout.position + 1] = encoded.word_rows
        mask[layout.graph_of_word, layout.position + 1], mask[:, 0] = ~layout.in_aspect, True
        words = encoded.x.index_select(0, to_device(rows[:, 1:].ravel(), device)).view(count, slots - 1, -1)
        return torch.cat([self._term(encoded)[:, None], words], dim=1), to_device(mask, device)

    @staticmethod
    def _adjacency(edge_index: Tensor, layout: Layout, slots: int) -> Tensor:
        """The undirected tree with self-loops. A NULL target's node hangs from the parser's root."""
        device, count = edge_index.device, len(layout.lengths)
        # A stop node takes its word's slot, which turns the edge to it into that word's self-loop.
        places = np.empty((2, 2 * len(layout.position)), np.int64)
        for nodes in (layout.word_nodes, layout.stop_nodes):
            places[:, nodes] = layout.graph_of_word, np.where(layout.in_aspect, 0, layout.position + 1)
        graph, slot = to_device(places, device)
        source, target = edge_index
        cells = (graph[source] * slots + slot[source]) * slots + slot[target]
        adjacency = torch.zeros(count * slots * slots, device=device).index_fill(0, cells, 1)
        is_root = torch.ones_like(slot, dtype=adjacency.dtype).index_fill(0, target, 0)
        adjacency = adjacency.index_add(0, graph * slots * slots + slot, is_root).view(count, slots, slots)
        return (adjacency + adjacency.transpose(1, 2) + torch.eye(slots, device=device)) > 0

    def trace(self, batch: Any) -> Trace:
        layout = self._layout(batch)
        encoded = self.encoder(batch, layout)
        slots = int(layout.lengths.max()) + 1
        x, mask = self._nodes(encoded, layout, slots)
        adjacency = self._adjacency(batch.edge_index, layout, slots).to(x.dtype)
        for conv in self.tree:
            x = unnormalised(conv, self.dropout(x), adjacency).relu()  # eq. 3
        x = self.projection(x)
        selections = []
        for block in self.blocks:
            x, attention = block(self.dropout(x), mask, True)
            selections.append(attention[:, :, 0].mean(dim=1))
        # Without blocks, the aspect node hears only its neighbours in the tree.
        heard = (
            torch.stack(selections).mean(dim=0)
            if selections
            else adjacency[:, 0] / adjacency[:, 0].sum(1, keepdim=True)
        )
        weights = heard.flatten().index_select(
            0, to_device(layout.graph_of_word * slots + layout.position + 1, x.device)
        )
        return Trace(self.classifier(self.dropout(x[:, 0])), weights, None, encoded.windowed)
