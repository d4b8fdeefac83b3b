"""SA-GCN (Hou, Huang, Wang, Huang, He and Zhou, 2019)."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseGCNConv

from aspectgraph.graphs.structures import Contracted, contracted_tree
from aspectgraph.graphs.view import BatchView, Words
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import Architecture, Trace, lists_settings
from aspectgraph.models.conv.selective_conv import SelectiveAttentionConv, reset_summing, unnormalised
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.pair import PairConfig
from aspectgraph.validators import NonNegativeInt, PositiveInt


@dataclass
class SAGCNConfig(PairConfig):
    hidden_size: PositiveInt = 128
    heads: PositiveInt = 4
    k: PositiveInt = 3
    blocks: NonNegativeInt = 2
    selection: str = "head-independent"
    tree_layers: NonNegativeInt = 1
    masking: str = "exclude"


class SAGCN(Architecture):
    """A GCN on the dependency tree, then blocks in which each node selects k others by attention."""

    config_class = SAGCNConfig
    config: SAGCNConfig
    evidence_words = None

    @lists_settings(SAGCNConfig)
    def __init__(self, vocabulary: Vocabulary, **settings: object) -> None:
        super().__init__(vocabulary, **settings)
        config, size = self.config, self.config.hidden_size
        self.term_scorer = nn.Sequential(nn.Linear(self.channels, size), nn.Tanh(), nn.Linear(size, 1), nn.Tanh())
        inputs = [self.channels, *[size] * config.tree_layers][: config.tree_layers]
        self.tree = nn.ModuleList(reset_summing(DenseGCNConv(channels, size, bias=False)) for channels in inputs)
        self.projection = nn.Identity() if inputs else nn.Linear(self.channels, size, bias=False)
        self.blocks = nn.ModuleList(
            SelectiveAttentionConv(size, config.heads, config.k, config.selection, config.masking)
            for _ in range(config.blocks)
        )
        self.classifier = nn.Sequential(nn.Linear(size, size), nn.Tanh(), nn.Linear(size, self.num_classes))
        self.dropout = Dropout(config.dropout)
        self._redraw_weights()

    def transform(self, graphs: BatchView) -> Contracted:
        return contracted_tree(graphs)

    def _classify(self, encoded: Encoded, graphs: BatchView, tree: Contracted) -> Trace:
        (term_x, term), words = encoded.term(graphs), encoded.words
        adjacency, mask, cells = tree
        h = words.new_zeros(mask.numel(), self.channels).index_copy(0, cells, words).unflatten(0, mask.shape)
        h[:, 0] = self._aspect_node(term_x, term)
        adjacency = adjacency.to(h.dtype)
        for conv in self.tree:
            h = unnormalised(conv, self.dropout(h), adjacency).relu()  # eq. 3
        h, selections = self.projection(h), []
        for block in self.blocks:
            h, attention = block(self.dropout(h), mask, True)  # eqs. 4 to 11
            selections.append(attention[:, :, 0].mean(dim=1))
        logits = self.classifier(self.dropout(h[:, 0]))  # eq. 12
        # Without blocks, the aspect node hears only its neighbours in the tree.
        heard = torch.stack(selections or [adjacency[:, 0] / adjacency[:, 0].sum(1, keepdim=True)]).mean(dim=0)
        return Trace(logits, heard.flatten().index_select(0, cells))

    def _aspect_node(self, x: Tensor, term: Words) -> Tensor:
        scores = self.term_scorer(x).to(x.dtype).masked_fill(~term.in_term[:, None], -math.inf)
        return term.sum(term.softmax(scores) * x)  # eqs. 1 and 2
