"""Which encoder the setting `encoder` names."""

from aspectgraph.models.config import FEATURES, GRU, LSTM
from aspectgraph.models.encoders.encoded import Encoder
from aspectgraph.models.encoders.features import FeatureEncoder
from aspectgraph.models.encoders.pieces import PieceGRU, PieceTransformer
from aspectgraph.models.encoders.recurrent import GRUEncoder, LSTMEncoder
from aspectgraph.models.encoders.transformer import TransformerEncoder

ENCODERS: dict[str, type[Encoder]] = {
    GRU: GRUEncoder,
    LSTM: LSTMEncoder,
    FEATURES: FeatureEncoder,
    "pieces": PieceTransformer,
    "pieces-gru": PieceGRU,
}


def encoder_class(name: str) -> type[Encoder]:
    """A name of ours, perhaps with an argument after a colon. Any other is a Hugging Face name or a folder."""
    return ENCODERS.get(name.partition(":")[0], TransformerEncoder)
