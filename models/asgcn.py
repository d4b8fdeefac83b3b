"""ASGCN-DG (Zhang, Li and Song, EMNLP 2019), as its authors' code has it."""

from dataclasses import dataclass

from torch import nn
from torch_geometric.nn import GCNConv

from aspectgraph.graphs.structures import WordTree, word_tree
from aspectgraph.graphs.trees import JOIN
from aspectgraph.graphs.view import BatchView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import Architecture, Trace, lists_settings
from aspectgraph.models.config import LSTM, PLAIN_TRAINING, EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.validators import Fraction, Name, PositiveInt


@dataclass
class ASGCNConfig(EncoderConfig):
    encoder: Name = LSTM
    use_tags: bool = False
    embedding_dropout: Fraction = 0.3
    xavier: bool = True
    tree_layers: PositiveInt = 2


class ASGCN(Architecture):
    """A GCN on the tree, weighted by nearness to the aspect, makes the query of an attention over the words."""

    config_class = ASGCNConfig
    config: ASGCNConfig
    recipe = PLAIN_TRAINING | {"lr": 1e-3, "weight_decay": 1e-5, "epochs": 100, "patience": 5}

    @lists_settings(ASGCNConfig)
    def __init__(self, vocabulary: Vocabulary, **settings: object) -> None:
        super().__init__(vocabulary, **settings)
        size = self.channels
        self.convs = nn.ModuleList(GCNConv(size, size, normalize=False) for _ in range(self.config.tree_layers))
        self.classifier = nn.Linear(size, self.num_classes)
        self._redraw_weights()

    def transform(self, graphs: BatchView) -> WordTree:
        return word_tree(graphs, self.vocabulary.relations[JOIN], self.vocabulary.num_relations)

    def _classify(self, encoded: Encoded, graphs: BatchView, tree: WordTree) -> Trace:
        edge_index, counted, degree = tree
        g = h = encoded.words
        # The position weights: 0 in the aspect, and all 1 for a NULL target.
        others = graphs.count(~graphs.in_aspect).clamp_min(1)
        q = (1 - graphs.distance().abs().to(h.dtype) / others) * ~graphs.in_aspect
        weight = counted.to(h.dtype) / (degree + 1).index_select(0, edge_index[1])
        for conv in self.convs:
            g = conv(q[:, None] * g, edge_index, weight).relu()
        query = graphs.sum(g * graphs.in_term[:, None])
        alpha = graphs.softmax((query.index_select(0, graphs.graph) * h).sum(1))
        return Trace(self.classifier(graphs.sum(alpha[:, None] * h)), alpha)
