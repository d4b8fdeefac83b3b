"""What every encoder hands to every head."""

from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor, nn

from aspectgraph.graphs.view import BatchView, Words
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import EncoderConfig


class Encoded(NamedTuple):
    """Features of a batch's words. The indices are on the device.

    Attributes:
        x: `[rows, channels]`. Graphs over one sentence may share rows.
        word_rows: The row of each word of each graph.
        term_rows: The rows of the aspect terms, if the encoder read each apart from its sentence. -1 is padding.
        term_ptr: `[graphs + 1]`, where each term starts among `term_rows`. Each has at least one.
        summary_rows: Per graph, a row that stands for the sentence and term together, if there is one.
        windowed: Per graph, whether the text was too long and only its part round the aspect was read.
    """

    x: Tensor
    word_rows: Tensor
    term_rows: Tensor | None = None
    term_ptr: Tensor | None = None
    summary_rows: Tensor | None = None
    windowed: np.ndarray | None = None

    @property
    def words(self) -> Tensor:
        """`[words, channels]`."""
        return self.x.index_select(0, self.word_rows)

    def term(self, words: Words) -> tuple[Tensor, Words]:
        """Features, of which those `in_term` make up each aspect term: as it was read apart, or else in place."""
        if self.term_rows is None or self.term_ptr is None:
            return self.words, words
        return self.x.index_select(0, self.term_rows.clamp_min(0)), Words.of(self.term_ptr, self.term_rows >= 0)

    def term_mean(self, words: Words) -> Tensor:
        """`[graphs, channels]`."""
        x, term = self.term(words)
        return term.term_mean(x)


class Encoder(nn.Module):
    """What a model asks of its encoder. To add one, subclass this and name it in `resolver.ENCODERS`.

    Args:
        vocabulary: The ids of the graphs.
        config: The model's settings.
        saved: The folder that `save` was given. With it, the encoder is built offline and awaits its weights.

    Attributes:
        channels: The size of a word's features.
        is_transformer: Whether it is a pre-trained transformer, kept as `self.transformer`. That takes the
            fine-tuning defaults, `encoder_lr` and smaller batches.
        settings: Those of `ENCODER_SETTINGS` that it reads.
        shares_sentences: Whether the aspects of one sentence share a pass, and so should share a batch.
    """

    channels: int
    is_transformer: ClassVar[bool] = False
    settings: ClassVar[set[str]] = set()
    shares_sentences = False

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__()

    def forward(self, graphs: BatchView) -> Encoded:
        raise NotImplementedError

    @classmethod
    def word_vectors(cls, config: EncoderConfig) -> str | None:
        """The pre-trained word vectors that it reads, which a new vocabulary should cover."""
        return None

    def save(self, folder: Path) -> None:
        """Create `folder` and write there whatever it needs besides its weights, if anything."""

    def use_int8(self) -> None:
        """Predict with int8 copies of the weights as they are now, where it can."""
