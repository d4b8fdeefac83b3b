"""Which encoder the setting `encoder` names. The simplest, which hands on the graphs' own features, is here too."""

from pathlib import Path

import torch

from aspectgraph.errors import InputError
from aspectgraph.graphs.view import BatchView
from aspectgraph.graphs.vocabulary import Vocabulary
from aspectgraph.models.config import FEATURES, GRU, LSTM, EncoderConfig
from aspectgraph.models.encoders.encoded import Encoded, Encoder
from aspectgraph.models.encoders.pieces import MultilingualTransformer, PieceGRU, PieceTransformer
from aspectgraph.models.encoders.recurrent import GRUEncoder, LSTMEncoder
from aspectgraph.models.encoders.transformer import TransformerEncoder


class FeatureEncoder(Encoder):
    """Hands on the words' rows of `data.x`. The stop nodes' rows are not read."""

    settings = {"in_channels"}

    def __init__(self, vocabulary: Vocabulary, config: EncoderConfig, saved: Path | None = None) -> None:
        super().__init__(vocabulary, config)
        if config.in_channels is None:
            raise InputError("A model that reads the graphs' own x needs its width. Give it as `in_channels=`.")
        self.channels = config.in_channels
        self.register_buffer("like", torch.empty(0), persistent=False)  # Follows the model's dtype.

    def forward(self, graphs: BatchView) -> Encoded:
        if (x := graphs.data.x) is None:
            raise InputError(
                "This model reads its features from each graph's x, and these have none, as raw text never has. "
                "Give it graphs from a dataset made with `vectors=`, or set their x."
            )
        if x.shape[1:] != (self.channels,):
            raise InputError(
                f"x is {list(x.shape)}, but the model was made for [nodes, {self.channels}]. "
                "Give it those features, or make it with their `in_channels=`."
            )
        words = graphs.of_words("x").to(self.get_buffer("like").dtype)
        return Encoded(words, torch.arange(len(words), device=words.device))


ENCODERS: dict[str, type[Encoder]] = {
    GRU: GRUEncoder,
    LSTM: LSTMEncoder,
    FEATURES: FeatureEncoder,
    "pieces": PieceTransformer,
    "pieces-multilingual": MultilingualTransformer,
    "pieces-gru": PieceGRU,
}


def encoder_class(name: str) -> type[Encoder]:
    """A name of ours, perhaps with an argument after a colon. Any other is a Hugging Face name or a folder."""
    return ENCODERS.get(name.partition(":")[0], TransformerEncoder)
