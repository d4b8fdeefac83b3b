"""The settings that all models share, and the presets. `docs/training.md` describes them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from aspectgraph.errors import InputError
from aspectgraph.graphs.vectors import DEFAULT_VECTORS
from aspectgraph.validators import Fraction, Name, NonNegativeInt, PositiveInt, checked

GRU, LSTM, FEATURES = "gru", "lstm", "features"
BERT = "google-bert/bert-base-uncased"

FOR_TRANSFORMERS: dict[str, object] = {
    "epochs": 5,
    "patience": 3,
    "select": "accuracy",
    "batch_size": 16,
    "lr": 1e-4,
    "schedule": "linear",
    "clip": 1.0,
    "average": 0.0,
}
# What the baselines' authors share: no averaging of weights, and the epoch with the best accuracy.
PLAIN_TRAINING: dict[str, object] = {"average": 0.0, "select": "accuracy", "weight_decay": 0.0, "batch_size": 32}
PRESETS: dict[str, dict[str, object]] = {
    "paper": {"average": 0.0, "select": "accuracy", "patience": 8, "clip": 0.0},
    "small": {
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "encoder_lr": 8e-5,
        "lr": 8e-4,
        "epochs": 4,
        "freeze_pieces": True,
    },
}


@dataclass
class EncoderConfig:
    encoder: Name = GRU
    label_smoothing: Fraction = 0.0
    # The recurrent encoders.
    vectors: Name | None = DEFAULT_VECTORS
    word_size: PositiveInt = 300
    tag_size: PositiveInt = 30
    gru_size: PositiveInt = 300
    gru_layers: PositiveInt = 1
    embedding_dropout: Fraction = 0.5
    markers: bool = False
    use_words: bool = True
    use_tags: bool = True
    use_gru: bool = True
    # Transformers.
    freeze_pieces: bool = False
    freeze_layers: NonNegativeInt = 0
    # Given features.
    in_channels: PositiveInt | None = None
    # What the papers' authors add to a recurrent encoder.
    random_unknown: bool = False
    position_size: NonNegativeInt = 0
    highway_layers: NonNegativeInt = 0
    term_apart: bool = False
    xavier: bool = False

    def __post_init__(self) -> None:
        if not (self.use_words or self.use_tags):
            raise InputError("With `use_words=` and `use_tags=` both off, the model has no input. Keep one.")

    @classmethod
    def of(cls, settings: Mapping[str, object]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            raise InputError(f"This model has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
        return checked(cls, settings)


# Those that only some encoders read. A tagger reads `vectors` beside any encoder.
ENCODER_SETTINGS = {field.name for field in fields(EncoderConfig)} - {"encoder", "label_smoothing", "vectors", "xavier"}
