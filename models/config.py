"""The settings that all models share, and the presets. `docs/training.md` describes them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

from aspectgraph.checking import Count, Name, Rate, Share, Size, checked
from aspectgraph.errors import InputError
from aspectgraph.graphs.vectors import DEFAULT_VECTORS

GRU = "gru"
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


def check_ranges(config: object, *, positive: str = "", counts: str = "", shares: str = "") -> None:
    """Check the named fields: above 0, at least 0, and at least 0 but below 1."""
    rules = (
        (positive, lambda value: value > 0, "above 0"),
        (counts, lambda value: value >= 0, "of 0 or more"),
        (shares, lambda value: 0 <= value < 1, "from 0 to below 1"),
    )
    for names, holds, wanted in rules:
        for name in names.split():
            if not holds(value := getattr(config, name)):
                raise InputError(f"The setting {name} is {value}. Give a value {wanted}.")


@dataclass
class EncoderConfig:
    encoder: Name = GRU
    label_smoothing: Share = 0.0
    # The recurrent encoders.
    vectors: Name | None = DEFAULT_VECTORS
    word_size: Size = 300
    tag_size: Size = 30
    gru_size: Size = 300
    gru_layers: Size = 1
    embedding_dropout: Share = 0.5
    markers: bool = False
    use_words: bool = True
    use_tags: bool = True
    use_gru: bool = True
    # Transformers.
    freeze_pieces: bool = False
    freeze_layers: Count = 0

    def __post_init__(self) -> None:
        if not (self.use_words or self.use_tags):
            raise InputError("With `use_words=` and `use_tags=` both off, the model has no input. Keep one.")

    @classmethod
    def of(cls, settings: Mapping[str, object]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            raise InputError(f"This model has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
        return checked(cls, settings)


@dataclass
class RepWalkConfig(EncoderConfig):
    label_smoothing: Share = 0.015
    relation_size: Size = 50
    beta: Rate = 0.01
    use_relations: bool = True
    use_graph: bool = True


@dataclass
class PairConfig(EncoderConfig):
    encoder: Name = BERT
    dropout: Share = 0.1


@dataclass
class SAGCNConfig(PairConfig):
    hidden_size: Size = 128
    heads: Size = 4
    k: Size = 3
    blocks: Count = 2
    selection: str = "head-independent"
    tree_layers: Count = 1
