"""The control: an encoder with no graph."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.utils import segment

from aspectgraph.graphs.layout import pointers, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.base import AspectClassifier, Trace
from aspectgraph.models.config import PairConfig
from aspectgraph.models.kernels.dropout import Dropout


class PairClassifier(AspectClassifier):
    """A linear classifier on a transformer's first token, or on the mean of the GRU over the term."""

    config_class = PairConfig

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        self.classifier = nn.Sequential(Dropout(self.config.dropout), nn.Linear(self.channels, self.num_classes))

    def forward(self, batch: Any) -> Tensor:
        return self.trace(batch).logits

    def trace(self, batch: Any) -> Trace:
        encoded = self.encoder(batch, self._layout(batch))
        x, device = encoded.x, encoded.x.device
        if encoded.summary_rows is not None:
            pooled = x.index_select(0, to_device(encoded.summary_rows, device))
        else:
            term = x.index_select(0, to_device(encoded.term_rows, device))
            pooled = segment(term, to_device(pointers(encoded.term_lengths), device), reduce="mean")
        return Trace(self.classifier(pooled), windowed=encoded.windowed)
