"""The control: an encoder with no graph."""

from dataclasses import dataclass

from torch import nn

from aspectgraph.graphs.view import BatchView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import Architecture, Trace, lists_settings
from aspectgraph.models.config import BERT, EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.models.kernels.dropout import Dropout
from aspectgraph.validators import Fraction, Name


@dataclass
class PairConfig(EncoderConfig):
    encoder: Name = BERT
    dropout: Fraction = 0.1


class PairClassifier(Architecture):
    """A linear classifier on a transformer's first token, or on the mean of another encoder over the term."""

    config_class = PairConfig
    config: PairConfig

    @lists_settings(PairConfig)
    def __init__(self, vocabulary: Vocabulary, **settings: object) -> None:
        super().__init__(vocabulary, **settings)
        self.classifier = nn.Sequential(Dropout(self.config.dropout), nn.Linear(self.channels, self.num_classes))
        self._redraw_weights()

    def _classify(self, encoded: Encoded, graphs: BatchView, structure: None) -> Trace:
        rows = encoded.summary_rows
        pooled = encoded.term_mean(graphs) if rows is None else encoded.x.index_select(0, rows)
        return Trace(self.classifier(pooled))
