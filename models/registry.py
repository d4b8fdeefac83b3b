"""The architectures, by name. `docs/baselines.md` says how to add one."""

import importlib
import operator
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import nn

from aspectgraph.errors import InputError
from aspectgraph.models.asgcn import ASGCN
from aspectgraph.models.base import AspectClassifier
from aspectgraph.models.cdt import CDT
from aspectgraph.models.config import PRESETS
from aspectgraph.models.pair import PairClassifier
from aspectgraph.models.repwalk import RepWalk
from aspectgraph.models.rgat import RGAT
from aspectgraph.models.sagcn import SAGCN

ARCHITECTURES: dict[str, type[AspectClassifier]] = {
    "repwalk": RepWalk,
    "sagcn": SAGCN,
    "pair": PairClassifier,
    "asgcn": ASGCN,
    "cdt": CDT,
    "rgat": RGAT,
}


def import_class(name: str) -> Any:
    """The class that ``file.py:Class`` or ``module:Class`` names. A file can import those beside it."""
    place, _, kind = name.rpartition(":")
    file = Path(place).resolve()
    # First in the path and for this import alone, so that an installed package of the same name doesn't win.
    sys.path.insert(0, str(file.parent))
    try:
        module = importlib.import_module(file.name.removesuffix(".py"))
        if place.endswith(".py") and Path(module.__file__ or "").resolve() != file:
            raise ImportError(f"the name {file.stem} is taken by another module, or the file is missing")
        return operator.attrgetter(kind)(module)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name} can't be imported ({error}). Write file.py:Class or module:Class.") from error
    finally:
        sys.path.append(sys.path.pop(0))


def module_class(arch: str | type[nn.Module]) -> type[nn.Module]:
    """The class of this name, or the user's own: as a class, as ``file.py:Class`` or as ``module:Class``."""
    arch = import_class(arch) if isinstance(arch, str) and ":" in arch else arch
    if isinstance(arch, type) and issubclass(arch, nn.Module):
        if not hasattr(arch, "loss"):
            raise InputError(f"{arch.__name__} has no loss(batch) method. Add one that returns the batch's mean loss.")
        return arch
    if arch not in ARCHITECTURES:
        raise InputError(f"There is no architecture {arch!r}. Choose from {', '.join(ARCHITECTURES)}, or pass a class.")
    return ARCHITECTURES[arch]


def arch_name(kind: type) -> str:
    """The name of one of ours, or `module:Class`."""
    named = [name for name, ours in ARCHITECTURES.items() if kind is ours]
    return named[0] if named else f"{kind.__module__}:{kind.__qualname__}"


def with_defaults(
    kind: type[nn.Module], preset: str | None, given: Mapping[str, object], aspects: int = 0
) -> dict[str, object]:
    """The given settings, over those that the class and the preset choose for so many aspects."""
    if preset is not None and preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    chosen = {**PRESETS.get(preset or "", {}), **given}
    if not issubclass(kind, AspectClassifier):
        return chosen
    defaults = kind.defaults(encoder := str(chosen.get("encoder", kind.config_class.encoder)), preset, aspects)
    unused = kind._unused_settings(defaults | {"encoder": encoder})
    return {**{name: value for name, value in defaults.items() if name not in unused}, **given}
