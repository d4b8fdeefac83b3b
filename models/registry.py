"""The architectures, by name. A new one is a subclass of `AspectClassifier` and a line here."""

from collections.abc import Mapping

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


def module_class(arch: str | type[nn.Module]) -> type[nn.Module]:
    """The class of this name, or the user's own."""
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
    return {**kind.defaults(str(chosen.get("encoder", kind.config_class.encoder)), preset, aspects), **given}
