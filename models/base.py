"""What the models share: a vocabulary, a swappable encoder and a loss."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from inspect import Parameter
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.data import Data

from aspectgraph.errors import InputError
from aspectgraph.graphs.view import BatchView, PaddedBatch, PaddedView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import ENCODER_SETTINGS, FOR_TRANSFORMERS, PRESETS, EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded
from aspectgraph.models.encoders.resolver import encoder_class

Constructor = TypeVar("Constructor", bound=Callable[..., None])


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


def lists_settings(config_class: type[EncoderConfig]) -> Callable[[Constructor], Constructor]:
    """Make `help` and editors show a constructor's `**settings` one by one, with their defaults."""

    def listed(constructor: Any) -> Any:
        own = list(inspect.signature(constructor).parameters.values())[:-1]
        settings = [Parameter(one.name, Parameter.KEYWORD_ONLY, default=one.default) for one in fields(config_class)]
        constructor.__signature__ = inspect.Signature([*own, *settings])
        return constructor

    return listed


def batch_mean(losses: Tensor, batch: Data) -> Tensor:
    """The mean of the graphs' losses, less those of any that only fill a padded batch."""
    return (losses * batch.is_real).sum() / batch.is_real.sum() if isinstance(batch, PaddedBatch) else losses.mean()


class AspectClassifier(nn.Module):
    """The base of our models. Subclass it, and write `forward`, to put your own head on our encoders.

    A model declares what it needs: its settings (`config_class`), how it is best trained (`defaults`), the
    structure that it reads off a batch (`transform`) and what it cites (`trace` and `evidence_words`).

    Args:
        vocabulary: The ids of the graphs that the model will see.
        **settings: Overrides of the defaults, as listed in `docs/training.md`. One that the encoder doesn't read is
            refused.

    Attributes:
        channels: The size of the features that `node_features` returns.
    """

    config_class: ClassVar[type[EncoderConfig]] = EncoderConfig
    # The training settings that suit the model when its encoder is no transformer.
    recipe: ClassVar[dict[str, object]] = {}
    # How many of the heaviest words a prediction cites; `None` for all that have any weight.
    evidence_words: ClassVar[int | None] = 3

    def __init__(self, vocabulary: Vocabulary, **settings: object) -> None:
        super().__init__()
        saved = settings.pop("_saved", None)
        # A copy, since the embeddings can't follow a vocabulary that grows later.
        self.vocabulary = vocabulary.copy()
        self.config = self.config_class.of(settings)
        if saved is None:  # A folder stores every setting, whether it applies or not.
            self._refuse_unused_settings(settings)
        folder = saved / "encoder" if isinstance(saved, Path) else None
        self.encoder = encoder_class(self.config.encoder)(vocabulary, self.config, folder)
        self.channels = self.encoder.channels
        self.num_classes = len(vocabulary.labels)

    @classmethod
    def defaults(cls, encoder: str, preset: str | None, aspects: int) -> dict[str, object]:
        """The settings, the trainer's and its own, under which this model learns from so many aspects."""
        if encoder_class(encoder).is_transformer:
            return FOR_TRANSFORMERS | PRESETS.get(preset or "", {})
        return PRESETS.get(preset or "", {}) | cls.recipe

    @classmethod
    def _unused_settings(cls, settings: Mapping[str, object]) -> list[str]:
        """The settings that the chosen encoder doesn't read, unless they are at their defaults."""
        used = encoder_class(str(settings.get("encoder", cls.config_class.encoder))).settings
        others = [name for name in settings if name in ENCODER_SETTINGS and name not in used]
        return [name for name in others if settings[name] != getattr(cls.config_class, name)]

    @classmethod
    def _refuse_unused_settings(cls, settings: Mapping[str, object]) -> None:
        if unused := cls._unused_settings(settings):
            encoder = settings.get("encoder", cls.config_class.encoder)
            raise InputError(f"`{unused[0]}=` has no effect with the encoder {encoder}. Leave it out.")

    def _redraw_weights(self) -> None:
        """With `xavier`, redraw the weights as RepWalk's and ASGCN's authors do. Pre-trained ones stay."""
        for name, weight in self.named_parameters() if self.config.xavier else ():
            if not weight.requires_grad or ".transformer." in name:
                continue
            if weight.dim() == 1:
                nn.init.uniform_(weight, -(len(weight) ** -0.5), len(weight) ** -0.5)
            elif weight.dim() > 1:
                nn.init.xavier_uniform_(weight.view(-1, weight.size(-1)))
                if getattr(self.get_submodule(name.rpartition(".")[0]), "padding_idx", None) == 0:
                    nn.init.zeros_(weight[0])

    def transform(self, graphs: BatchView) -> object:
        """The structure that the model reads, worked out on the device. It checks the edges that it needs."""
        return None

    @torch.compiler.disable
    def read(self, batch: Data) -> BatchView:
        """The batch, checked. In training, no check waits for a GPU: a faulty batch there gives NaN."""
        if isinstance(batch, PaddedBatch):
            return PaddedView(batch)
        graphs = BatchView(batch, may_sync=not self.training)
        self.vocabulary.check(batch.vocabulary_stamp)
        return graphs

    def check(self, batch: Data) -> None:
        """Raise if the model can't read this batch. Call it before the batch moves to a GPU, or it waits for that."""
        self.vocabulary.check((graphs := BatchView(batch)).data.vocabulary_stamp)
        self.transform(graphs)

    @torch.compiler.disable
    def encode(self, graphs: BatchView) -> Encoded:
        """Run the encoder. This comes after `transform`, so that it carries the outcome of every check."""
        encoded = self.encoder(graphs)
        windowed = np.zeros(len(graphs.lengths), bool) if encoded.windowed is None else encoded.windowed
        return encoded._replace(x=graphs.nan_if_faulty(encoded.x), windowed=windowed)

    def node_features(self, batch: Data) -> Tensor:
        """`[nodes, channels]`: the encoder's output at each word, and zeros at the stop nodes."""
        words = self.encode(graphs := self.read(batch)).words
        return words.new_zeros(graphs.num_nodes, self.channels).index_copy(0, graphs.words, words)

    def trace(self, batch: Data) -> Trace:
        return Trace(self(batch))

    def _cross_entropy(self, logits: Tensor, batch: Data) -> Tensor:
        labels, smoothing = (batch.target, 0.0) if "target" in batch else (batch.y, self.config.label_smoothing)
        reduction = "none" if isinstance(batch, PaddedBatch) else "mean"
        losses = functional.cross_entropy(logits, labels, reduction=reduction, label_smoothing=smoothing)
        return batch_mean(losses, batch)

    def loss(self, batch: Data) -> Tensor:
        """The mean cross-entropy. The papers' L2 term is the optimiser's weight decay."""
        return self._cross_entropy(self(batch), batch)


class Architecture(AspectClassifier):
    """One of our own models. Its forward pass is `read`, `transform`, `encode`, and then its own `_classify`."""

    def forward(self, batch: Data) -> Tensor:
        return self.trace(batch).logits

    def trace(self, batch: Data) -> Trace:
        encoded, graphs, structure = self._inputs(batch)
        return self._classify(encoded, graphs, structure)._replace(windowed=encoded.windowed)

    @torch.compiler.disable
    def _inputs(self, batch: Data) -> tuple[Encoded, BatchView, object]:
        structure = self.transform(graphs := self.read(batch))
        return self.encode(graphs), graphs, structure

    def _classify(self, encoded: Encoded, graphs: BatchView, structure: Any) -> Trace:
        raise NotImplementedError
