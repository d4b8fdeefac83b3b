"""`config.json`, checked field by field."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, field_validator

from aspectgraph.models.one_pass import HeadsConfig

FORMAT = 2
_MOST_PARTS = 1000


def check_counts(settings: Mapping[str, object]) -> None:
    """A size is checked against the weights, but a billion layers would fill the memory before that."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            check_counts(value)
        elif re.search("layers|blocks|heads|labels|depth", name) and isinstance(value, int) and value > _MOST_PARTS:
            raise ValueError(f"{name} is {value}, and no model has more than {_MOST_PARTS}")


class ParserRecord(BaseModel):
    name: str = Field(min_length=1)
    version: str
    language: str
    relations: list[str]


class TaggerRecord(BaseModel):
    size: PositiveInt
    word_size: PositiveInt


class TrainingRecord(BaseModel):
    """Only the fields that are read back are checked."""

    model_config = ConfigDict(extra="allow")

    data: dict[str, str] = {}
    release: str | None = None
    languages: list[str] = []


class Manifest(BaseModel):
    """The fields of `config.json`, in their order."""

    format_version: PositiveInt
    aspectgraph: str
    arch: str
    labels: list[str]
    settings: dict[str, Any]
    parser: ParserRecord
    whole_words: NonNegativeInt
    placeholder: bool
    temperature: float = Field(ge=1e-6, le=1e6)
    tagger: TaggerRecord | None
    heads: HeadsConfig | None = None  # Format 1 has none.
    training: TrainingRecord
    weights_sha256: str
    vocabulary_stamp: str
    encoder_sha256: dict[str, str] = {}  # Older folders have neither of these.
    pre_transform: str | None = None

    @field_validator("settings")
    @classmethod
    def _buildable(cls, settings: dict[str, Any]) -> dict[str, Any]:
        check_counts(settings)
        return settings


class PairLimits(BaseModel):
    """`encoder/pairs.json`."""

    limit: int = Field(ge=8)
    padding: NonNegativeInt
