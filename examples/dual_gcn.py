"""A dense model with two graphs, in the manner of DualGCN (Li et al. 2021): the parser's, and one that it learns.

aspectgraph compare rest14 --arch cdt,examples/dual_gcn.py:DualGCN
"""

import torch
from torch import nn
from torch_geometric.nn import DenseGCNConv

from aspectgraph.graphs import to_dense_words
from aspectgraph.models import AspectClassifier


class DualGCN(AspectClassifier):
    """The base class brings an encoder, whose output has `self.channels` features, and the cross-entropy `loss`."""

    def __init__(self, vocabulary, width=64, layers=2, **settings):
        super().__init__(vocabulary, **settings)
        self.project = nn.Linear(self.channels, width)
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
        self.syntactic = nn.ModuleList(DenseGCNConv(width, width) for _ in range(layers))
        self.semantic = nn.ModuleList(DenseGCNConv(width, width) for _ in range(layers))
        self.classifier = nn.Linear(2 * width, self.num_classes)

    def forward(self, batch):
        dense = to_dense_words(batch)
        x = self.project(dense.pad(self.node_features(batch)))
        scores = self.query(x) @ self.key(x).transpose(1, 2) / x.size(2) ** 0.5
        learned = scores.masked_fill(~dense.mask[:, None], -torch.inf).softmax(2)

        syntax = meaning = x
        for on_tree, on_learned in zip(self.syntactic, self.semantic, strict=True):
            syntax = syntax + on_tree(syntax, dense.adj, dense.mask).relu()
            meaning = meaning + on_learned(meaning, learned, dense.mask).relu()

        # The mean over the aspect's words. A NULL target has none, so it takes all the words.
        chosen = torch.where(dense.aspect_mask.any(1, keepdim=True), dense.aspect_mask, dense.mask)[..., None]
        return self.classifier((torch.cat([syntax, meaning], dim=2) * chosen).sum(1) / chosen.sum(1))
