"""The settings of a training run. `docs/training.md` describes each."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from torch import nn

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import MAX_UNSPLIT_WORDS
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.registry import with_defaults
from aspectgraph.pipeline.pipeline import own_keywords
from aspectgraph.validators import Fraction, NonNegativeFloat, NonNegativeInt, PositiveInt, checked


@dataclass
class TrainConfig:
    """A model's `defaults` adjust these, and a preset or the user adjusts those."""

    epochs: PositiveInt = 30
    patience: PositiveInt = 4
    select: Literal["loss", "accuracy"] = "loss"
    batch_size: PositiveInt = 32
    lr: NonNegativeFloat = 1e-3
    encoder_lr: NonNegativeFloat = 1e-5
    weight_decay: NonNegativeFloat = 1e-5
    schedule: Literal["constant", "linear"] = "constant"
    clip: NonNegativeFloat = 0.0
    average: Fraction = 0.998
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    compile: bool = False
    deterministic: bool = False
    calibrate: bool = True
    tagger: bool = False
    common_words: NonNegativeInt = 50_000
    whole_words: NonNegativeInt = MAX_UNSPLIT_WORDS
    placeholder: bool = False
    release: str | None = None
    optimizer: Literal["adam", "adamw", "adamax"] = "adam"
    batching: Literal["length", "random"] = "length"
    fit_all: bool = False
    validate_every: NonNegativeInt = 0
    fixed_shapes: bool | None = None


def _names(config: Any) -> list[str]:
    return [field.name for field in fields(config)]


def setting_names(kind: type[nn.Module]) -> list[str]:
    for_model = _names(kind.config_class) if issubclass(kind, AspectClassifier) else []
    return [*_names(TrainConfig), *for_model, *own_keywords(kind)]


def model_config(kind: type[nn.Module], settings: Mapping[str, object]) -> Any:
    """The checked config of one of our models, or `None`."""
    if not issubclass(kind, AspectClassifier):
        return None
    return kind.config_class.of({key: settings[key] for key in _names(kind.config_class) if key in settings})


def all_settings(kind: type[nn.Module], config: TrainConfig, for_module: Mapping[str, object]) -> dict[str, object]:
    """What `resolve` gave, with the model's own defaults too."""
    own = model_config(kind, for_module)
    return {**asdict(config), **(asdict(own) if own else {}), **for_module}


def resolve(
    kind: type[nn.Module], preset: str | None, given: Mapping[str, object], aspects: int = 0
) -> tuple[TrainConfig, dict[str, Any]]:
    """The trainer's settings, and the keywords for the module's constructor, for this many aspects."""
    settings, known = with_defaults(kind, preset, given, aspects), setting_names(kind)
    if unknown := [name for name in settings if name not in known]:
        raise InputError(
            f"There is no setting {unknown[0]!r} for {kind.__name__}. There are: {', '.join(sorted(known))}."
        )
    if (config := model_config(kind, settings)) is not None:
        settings |= {name: value for name, value in asdict(config).items() if name in settings}
    for_module = {name: value for name, value in settings.items() if name not in _names(TrainConfig)}
    return checked(TrainConfig, settings), for_module
