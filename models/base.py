"""What the models share: a vocabulary, a swappable encoder and a loss."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from aspectgraph.graphs.layout import Layout, to_device
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import FOR_TRANSFORMERS, PRESETS, EncoderConfig
from aspectgraph.models.encoders.choosing import encoder_class
from aspectgraph.models.encoders.encoded import Encoded


class Trace(NamedTuple):
    """A forward pass with its reasons.

    Attributes:
        logits: `[graphs, classes]`.
        weights: `[words]`, how much each word counted; `None` if the model can't say.
        edge_probabilities: `[edges]`, for RepWalk.
        windowed: Per graph, whether the encoder read only the part of the text round the aspect.
    """

    logits: Tensor
    weights: Tensor | None = None
    edge_probabilities: Tensor | None = None
    windowed: np.ndarray | None = None


class AspectClassifier(nn.Module):
    """The base of our models. Subclass it, and write `forward`, to put your own head on our encoders.

    Args:
        vocabulary: The ids of the graphs that the model will see.
        **settings: Overrides of the defaults, as listed in `docs/training.md`.

    Attributes:
        channels: The size of the features that `node_features` returns.
    """

    config_class: ClassVar[type[EncoderConfig]] = EncoderConfig
    # How many of the heaviest words a prediction cites; `None` for all that have any weight.
    evidence_words: ClassVar[int | None] = 3

    def __init__(self, vocabulary: Vocabulary, *, _saved: Path | None = None, **settings: Any) -> None:
        super().__init__()
        # A copy, since the embeddings can't follow a vocabulary that grows later.
        self.vocabulary = vocabulary.copy()
        self.config: Any = self.config_class.of(settings)
        self.encoder = encoder_class(self.config.encoder)(vocabulary, self.config, _saved and _saved / "encoder")
        self.channels = self.encoder.channels
        self.num_classes = len(vocabulary.labels)

    @classmethod
    def defaults(cls, encoder: str, preset: str | None, aspects: int) -> dict[str, object]:
        """The settings, the trainer's and its own, under which this model learns from so many aspects."""
        return (FOR_TRANSFORMERS if encoder_class(encoder).is_transformer else {}) | PRESETS.get(preset or "", {})

    def _layout(self, batch: Any) -> Layout:
        layout = Layout.of(batch)
        self.vocabulary.check(batch.vocabulary_stamp)
        return layout

    @staticmethod
    def _node_rows(encoded: Encoded, layout: Layout) -> Tensor:
        """Each node's row of `encoded.x`. A stop node's is one past the end, which stands for zeros."""
        rows = np.full(2 * len(encoded.word_rows), len(encoded.x))
        rows[layout.word_nodes] = encoded.word_rows
        return to_device(rows, encoded.x.device)

    def node_features(self, batch: Any) -> Tensor:
        """`[nodes, channels]`: the encoder's output at each word, and zeros at the stop nodes."""
        layout = self._layout(batch)
        encoded = self.encoder(batch, layout)
        return functional.pad(encoded.x, (0, 0, 0, 1)).index_select(0, self._node_rows(encoded, layout))

    def trace(self, batch: Any) -> Trace:
        return Trace(self(batch))

    def _cross_entropy(self, logits: Tensor, batch: Any) -> Tensor:
        if "target" in batch:
            return functional.cross_entropy(logits, batch.target)
        return functional.cross_entropy(logits, batch.y, label_smoothing=self.config.label_smoothing)

    def loss(self, batch: Any) -> Tensor:
        """The mean cross-entropy. The papers' L2 term is the optimiser's weight decay."""
        return self._cross_entropy(self(batch), batch)
