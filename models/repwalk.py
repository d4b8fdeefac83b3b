"""RepWalk (Zheng, Zhang, Mensah and Mao, AAAI 2020)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.utils import segment

from aspectgraph.errors import InputError
from aspectgraph.graphs.layout import Layout, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.matmul import project
from aspectgraph.models.base import AspectClassifier, Trace
from aspectgraph.models.config import RepWalkConfig
from aspectgraph.models.conv.repwalk_conv import RepWalkConv

# Chosen by the validation loss on Rest14 and Laptop14. On 24,000 aspects a higher rate and dropout did
# worse than the authors', and at a rate of 4e-3 every edge closes for good.
_SMALL_DATA = 5000
_FOR_SMALL_DATA: dict[str, object] = {"lr": 2e-3, "beta": 0.001, "clip": 1.0, "embedding_dropout": 0.6}


class RepWalk(AspectClassifier):
    """Weighs each word by the chance that a random walk from the aspect stops on it.

    The paper's five ablations are ``use_words``, ``use_tags``, ``use_relations``, ``use_graph`` and
    ``use_gru``, each set to ``False``. With ``vectors=None`` the word embeddings are learned.
    """

    config_class = RepWalkConfig

    def __init__(self, vocabulary: Vocabulary, **settings: Any) -> None:
        super().__init__(vocabulary, **settings)
        relations = vocabulary.num_relations if self.config.use_relations else 1
        self.conv = RepWalkConv(self.channels, relations, self.config.relation_size) if self.config.use_graph else None
        self.classifier = nn.Linear(self.channels, self.num_classes)

    @classmethod
    def defaults(cls, encoder: str, preset: str | None, aspects: int) -> dict[str, object]:
        return super().defaults(encoder, preset, aspects) or (dict(_FOR_SMALL_DATA) if aspects < _SMALL_DATA else {})

    def forward(self, batch: Any, edge_index: Tensor | None = None, *, graph: Any = None) -> Tensor:
        """The logits of a batch of graphs.

        PyG's `Explainer` calls ``model(x, edge_index, graph=graph)``, with `x` from `node_features`.
        """
        if not isinstance(batch, Tensor):
            return self.trace(batch).logits
        if graph is None or edge_index is None:
            raise InputError("Node features need edge_index and graph=. Or pass a batch of graphs alone.")
        layout = self._layout(graph)
        return self._walk(batch, None, layout.word_nodes, edge_index, graph.edge_type, layout).logits

    def trace(self, batch: Any) -> Trace:
        layout = self._layout(batch)
        encoded = self.encoder(batch, layout)
        rows = self._node_rows(encoded, layout)
        trace = self._walk(encoded.x, rows, encoded.word_rows, batch.edge_index, batch.edge_type, layout)
        return trace._replace(windowed=encoded.windowed)

    def _walk(
        self,
        x: Tensor,
        node_rows: Tensor | None,
        word_rows: np.ndarray,
        edge_index: Tensor,
        edge_type: Tensor,
        layout: Layout,
    ) -> Trace:
        device, probabilities = x.device, None
        if self.conv is None:
            alpha = 1 / to_device(layout.lengths[layout.graph_of_word], device).to(self.classifier.weight.dtype)
        else:
            if not self.config.use_relations:
                edge_type = torch.zeros_like(edge_type)
            reach, probabilities = self.conv(x, edge_index, edge_type, layout.max_depth, True, node_rows)
            alpha = reach.index_select(0, to_device(layout.stop_nodes, device))
            alpha = alpha.masked_fill(to_device(layout.in_aspect, device), 0)  # eq. 2
        # Eqs. 3 and 5. Both are linear, so W_o goes first and the sum runs over a few columns.
        scores = project(x, self.classifier.weight).index_select(0, to_device(word_rows, device))
        logits = segment(alpha[:, None] * scores, to_device(layout.word_ptr, device)) + self.classifier.bias
        return Trace(logits, None if self.conv is None else alpha, probabilities)

    def loss(self, batch: Any) -> Tensor:
        """Eq. 7, as a mean over the batch. Its L2 term is the optimiser's weight decay."""
        trace = self.trace(batch)
        loss = self._cross_entropy(trace.logits, batch)
        if trace.weights is None:
            return loss
        totals = segment(trace.weights, to_device(Layout.of(batch).word_ptr, loss.device))
        return loss + self.config.beta * totals.square().mean()  # eq. 6
