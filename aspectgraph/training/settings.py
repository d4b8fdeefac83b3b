"""The settings of a training run, and the presets. `docs/training.md` describes each."""

import inspect
import json
from dataclasses import dataclass, fields
from numbers import Integral, Real
from types import NoneType
from typing import Any, get_args

from torch import nn

from aspectgraph.errors import InputError
from aspectgraph.graphs.contexts import WHOLE_WORDS
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.config import GRU, check_ranges
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.running import PRECISIONS
from aspectgraph.pipeline.folder import ARCHITECTURES


@dataclass
class TrainConfig:
    """`_FOR_REPWALK` and `_FOR_TRANSFORMERS` adjust these defaults, and a preset or the user adjusts those."""

    epochs: int = 30
    patience: int = 4
    select: str = "loss"
    batch_size: int = 32
    lr: float = 1e-3
    encoder_lr: float = 1e-5
    weight_decay: float = 1e-5
    schedule: str = "constant"
    clip: float = 0.0
    average: float = 0.998
    precision: str = "auto"
    compile: bool = False
    deterministic: bool = False
    calibrate: bool = True
    tagger: bool = False
    common_words: int = 50_000
    whole_words: int = WHOLE_WORDS
    placeholder: bool = False
    release: str | None = None

    def __post_init__(self) -> None:
        counts = "lr encoder_lr weight_decay clip common_words whole_words"
        check_ranges(self, positive="epochs patience batch_size", counts=counts, shares="average")
        named = {"select": ("loss", "accuracy"), "schedule": ("constant", "linear"), "precision": PRECISIONS}
        for name, choices in named.items():
            if getattr(self, name) not in choices:
                raise InputError(f"There is no {name} {getattr(self, name)!r}. Choose from: {', '.join(choices)}.")


# Chosen by the validation loss on Rest14 and Laptop14. On 24,000 aspects a higher rate and dropout did
# worse than the authors', and at a rate of 4e-3 every edge closes for good.
SMALL_DATA = 5000
_FOR_REPWALK = {"lr": 2e-3, "beta": 0.001, "clip": 1.0, "embedding_dropout": 0.6}
_FOR_TRANSFORMERS = {
    "epochs": 5,
    "patience": 3,
    "select": "accuracy",
    "batch_size": 16,
    "lr": 1e-4,
    "schedule": "linear",
    "clip": 1.0,
    "average": 0.0,
}
PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"average": 0.0, "select": "accuracy", "patience": 8, "clip": 0.0},
    "small": {
        "encoder": "sentence-transformers/all-MiniLM-L6-v2",
        "encoder_lr": 8e-5,
        "lr": 8e-4,
        "epochs": 4,
        "freeze_pieces": True,
    },
}


def module_class(arch: str | type[nn.Module]) -> Any:
    if isinstance(arch, type) and issubclass(arch, nn.Module):
        if not hasattr(arch, "loss"):
            raise InputError(f"{arch.__name__} has no loss(batch) method. Add one that returns the batch's mean loss.")
        return arch
    if arch not in ARCHITECTURES:
        raise InputError(f"There is no architecture {arch!r}. Choose from {', '.join(ARCHITECTURES)}, or pass a class.")
    return ARCHITECTURES[arch]


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """`--set KEY=VALUE` flags as keywords."""
    settings = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"--set {assignment} has no value. Write --set KEY=VALUE.")
        words = {"true": True, "false": False, "none": None}
        try:
            settings[key.replace("-", "_")] = words[value.lower()] if value.lower() in words else json.loads(value)
        except ValueError:
            settings[key.replace("-", "_")] = value
    return settings


def _typed(name: str, value: Any, annotation: Any) -> Any:
    kinds = get_args(annotation) or (annotation,)
    kind = kinds[0]
    if (value is None and NoneType in kinds) or type(value) is kind:
        return value
    if kind in (int, float) and not isinstance(value, bool):
        if isinstance(value, Integral if kind is int else Real | str):
            try:
                return kind(value)
            except ValueError:
                pass
    elif kind is str and hasattr(value, "__fspath__"):
        return str(value)
    wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "a name"}[kind]
    raise InputError(f"The setting {name} is {value!r}. Give {wanted}.")


def resolve(
    kind: Any, preset: str | None, given: dict[str, Any], aspects: int = 0
) -> tuple[TrainConfig, dict[str, Any]]:
    """The trainer's settings, and the keywords for the module's constructor, for this many aspects."""
    if preset is not None and preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    ours = issubclass(kind, AspectClassifier)
    for_trainer = {field.name: field.type for field in fields(TrainConfig)}
    for_model: dict[str, Any] = {field.name: field.type for field in fields(kind.config_class)} if ours else {}
    own = [p.name for p in inspect.signature(kind).parameters.values() if p.kind is not p.VAR_KEYWORD][1:]
    own = [name for name in own if not name.startswith("_")]
    settings = PRESETS.get(preset or "", {}) | given
    if ours and str(settings.get("encoder", kind.config_class.encoder)) != GRU:
        settings = _FOR_TRANSFORMERS | settings
    elif kind is RepWalk and preset is None and aspects < SMALL_DATA:
        settings = _FOR_REPWALK | settings
    for name, value in settings.items():
        if name in for_trainer or name in for_model:
            settings[name] = _typed(name, value, (for_trainer | for_model)[name])
        elif name not in own:
            known = ", ".join(sorted([*for_trainer, *for_model, *own]))
            raise InputError(f"There is no setting {name!r} for {kind.__name__}. There are: {known}.")
    model_settings = {name: value for name, value in settings.items() if name not in for_trainer}
    if ours:
        kind.config_class.of({k: v for k, v in model_settings.items() if k in for_model})  # Fails early if it will.
    return TrainConfig(**{k: v for k, v in settings.items() if k in for_trainer}), model_settings
