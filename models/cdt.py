"""CDT (Sun, Zhang, Mensah, Mao and Liu, EMNLP 2019), as its authors' code has it."""

from dataclasses import dataclass

from torch import nn
from torch_geometric.nn import GCNConv

from aspectgraph.graphs.structures import WordTree, word_tree
from aspectgraph.graphs.view import BatchView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import Architecture, Trace, lists_settings
from aspectgraph.models.config import LSTM, PLAIN_TRAINING, EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.validators import Fraction, Name, NonNegativeInt, PositiveInt


@dataclass
class CDTConfig(EncoderConfig):
    encoder: Name = LSTM
    gru_size: PositiveInt = 50
    position_size: NonNegativeInt = 30
    embedding_dropout: Fraction = 0.7
    hidden_size: PositiveInt = 50
    tree_layers: PositiveInt = 2
    dropout: Fraction = 0.1


class CDT(Architecture):
    """A GCN on the tree, and the mean of its output over the aspect. It has no weights to cite."""

    config_class = CDTConfig
    config: CDTConfig
    recipe = PLAIN_TRAINING | {"optimizer": "adamax", "lr": 0.01, "epochs": 100, "patience": 100}

    @lists_settings(CDTConfig)
    def __init__(self, vocabulary: Vocabulary, **settings: object) -> None:
        super().__init__(vocabulary, **settings)
        size = self.config.hidden_size
        inputs = [self.channels, *[size] * (self.config.tree_layers - 1)]
        self.convs = nn.ModuleList(_like_linear(GCNConv(channels, size, normalize=False)) for channels in inputs)
        self.dropout = Dropout(self.config.dropout)
        self.classifier = nn.Linear(size, self.num_classes)
        self._redraw_weights()

    def transform(self, graphs: BatchView) -> WordTree:
        return word_tree(graphs)

    def _classify(self, encoded: Encoded, graphs: BatchView, tree: WordTree) -> Trace:
        edge_index, counted, degree = tree
        g = encoded.words
        for conv in self.convs:
            g = (conv(self.dropout(g), edge_index, counted.to(g.dtype)) / (degree + 1)[:, None]).relu()
        return Trace(self.classifier(graphs.term_mean(g)))


def _like_linear(conv: GCNConv) -> GCNConv:
    """Start as `nn.Linear` does, which the authors use, rather than from PyG's Glorot weights."""
    for parameter in conv.parameters():
        nn.init.uniform_(parameter, -(conv.in_channels**-0.5), conv.in_channels**-0.5)
    return conv
