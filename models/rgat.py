"""R-GAT (Wang, Shen, Yang, Quan and Wang, ACL 2020), as its authors' code has it, but with every weight trained."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.spanning import bfs_depth, bfs_parent_edge
from aspectgraph.graphs.structures import word_edges
from aspectgraph.graphs.view import BatchView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import Architecture, Trace, lists_settings
from aspectgraph.models.config import LSTM, PLAIN_TRAINING, PRESETS, EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.models.encoders.resolver import encoder_class
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.models.kernels.lstm import Highway
from aspectgraph.validators import Fraction, Name, NonNegativeInt, PositiveInt

# A word's label is its distance from the aspect up to `REACH`, or `FAR`. A neighbour's is `FAR` + 1 + its relation.
BLANK, REACH, FAR = 0, 4, 5
_HEAD_SIZE = 64
_WITH_BERT = {"lr": 5e-5, "encoder_lr": 5e-5, "dropout": 0.3, "heads": 6, "relation_size": 768, "highway_layers": 0}


@dataclass
class RGATConfig(EncoderConfig):
    encoder: Name = LSTM
    use_tags: bool = False
    gru_layers: PositiveInt = 2
    embedding_dropout: Fraction = 0.8
    random_unknown: bool = True
    highway_layers: NonNegativeInt = 2
    term_apart: bool = True
    heads: PositiveInt = 7
    relation_size: PositiveInt = 300
    hidden_size: PositiveInt = 300
    dropout: Fraction = 0.8


class RGAT(Architecture):
    """Attention over a star, in which each word's edge to the aspect is labelled by its path in the tree.

    This is not PyG's `RGATConv`, which is another paper's model.
    """

    config_class = RGATConfig
    config: RGATConfig
    # The authors average two batches of 16 in each update.
    recipe = PLAIN_TRAINING | {"lr": 1e-3, "clip": 1.0, "epochs": 30, "patience": 30}

    @lists_settings(RGATConfig)
    def __init__(self, vocabulary: Vocabulary, **settings: object) -> None:
        super().__init__(vocabulary, **settings)
        config, size = self.config, self.config.hidden_size
        self.labels = nn.Embedding(FAR + 1 + vocabulary.num_relations // 2, config.relation_size)
        self.highway = Highway(config.relation_size, config.highway_layers)
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(config.relation_size, _HEAD_SIZE), nn.ReLU(), nn.Linear(_HEAD_SIZE, 1, bias=False))
            for _ in range(config.heads)
        )
        hidden = [nn.Linear(2 * self.channels, size), nn.ReLU(), nn.Linear(size, size), nn.ReLU()]
        self.classifier = nn.Sequential(Dropout(config.dropout), *hidden, nn.Linear(size, self.num_classes))
        self._redraw_weights()

    @classmethod
    def defaults(cls, encoder: str, preset: str | None, aspects: int) -> dict[str, object]:
        settings, is_transformer = super().defaults(encoder, preset, aspects), encoder_class(encoder).is_transformer
        return settings | _WITH_BERT | PRESETS.get(preset or "", {}) if is_transformer else settings

    def transform(self, graphs: BatchView) -> Tensor:
        """`[words]`, the label of each word's edge in the star. A NULL target's are all `FAR`."""
        edge_index = graphs.edge_index()
        relation = (graphs.edge_type(edge_index, self.vocabulary.num_relations) // 2).repeat(2)
        edges = word_edges(graphs, edge_index)
        edges = torch.cat([edges, edges.flip(0)], dim=1)
        distance = bfs_depth(edges, graphs.in_aspect, REACH)
        relation = functional.pad(relation, (0, 1)).index_select(0, bfs_parent_edge(edges, distance, relation))
        label = torch.where(distance == 1, FAR + 1 + relation, distance)
        if "punct" in self.vocabulary.relations:
            label = label.masked_fill(relation == self.vocabulary.relations["punct"] // 2, BLANK)
        return label.masked_fill(distance > REACH, FAR)

    def _classify(self, encoded: Encoded, graphs: BatchView, label: Tensor) -> Trace:
        h = encoded.words
        # The relational heads. A score depends on the label alone, so it is computed once for each.
        rho = self.highway(self.labels.weight)
        scores = torch.cat([head(rho) for head in self.heads], dim=1).index_select(0, label)
        weights = graphs.softmax(scores.to(h.dtype)).mean(dim=1)
        relational = graphs.sum(weights[:, None] * h)
        if encoded.summary_rows is None:  # The attentional head.
            alpha = graphs.softmax((encoded.term_mean(graphs).index_select(0, graphs.graph) * h).sum(1))
            attentional, weights = graphs.sum(alpha[:, None] * h), (weights + alpha) / 2
        else:
            attentional = encoded.x.index_select(0, encoded.summary_rows)
        return Trace(self.classifier(torch.cat([relational, attentional], dim=1)), weights)
