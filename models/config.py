"""Each model's settings. The defaults are the papers'; `docs/training.md` describes them."""

from dataclasses import dataclass, fields
from typing import Any, Self

from aspectgraph.errors import InputError
from aspectgraph.graphs.vectors import DEFAULT_VECTORS

GRU = "gru"
BERT = "google-bert/bert-base-uncased"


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
    encoder: str = GRU
    label_smoothing: float = 0.0
    # The GRU encoder.
    vectors: str | None = DEFAULT_VECTORS
    word_size: int = 300
    tag_size: int = 30
    gru_size: int = 300
    gru_layers: int = 1
    embedding_dropout: float = 0.5
    markers: bool = False
    use_words: bool = True
    use_tags: bool = True
    use_gru: bool = True
    # Transformers.
    freeze_pieces: bool = False
    freeze_layers: int = 0

    def __post_init__(self) -> None:
        check_ranges(
            self,
            positive="word_size tag_size gru_size gru_layers",
            counts="freeze_layers",
            shares="embedding_dropout label_smoothing",
        )
        if not (self.use_words or self.use_tags):
            raise InputError("With use_words and use_tags both off, the model has no input. Keep one.")

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            raise InputError(f"This model has no setting {unknown[0]!r}. It has: {', '.join(known)}.")
        paths: dict[str, Any] = {
            name: str(settings[name]) for name in ("encoder", "vectors") if settings.get(name) is not None
        }
        return cls(**settings | paths)


@dataclass
class RepWalkConfig(EncoderConfig):
    label_smoothing: float = 0.015
    relation_size: int = 50
    beta: float = 0.01
    use_relations: bool = True
    use_graph: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, positive="relation_size", counts="beta")


@dataclass
class PairConfig(EncoderConfig):
    encoder: str = BERT
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, shares="dropout")


@dataclass
class SAGCNConfig(PairConfig):
    hidden_size: int = 128
    heads: int = 4
    k: int = 3
    blocks: int = 2
    selection: str = "head-independent"
    tree_layers: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, positive="hidden_size heads k", counts="blocks tree_layers")
