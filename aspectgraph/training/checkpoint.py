"""The state of an unfinished run, in one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file

_VERSION = 1


@dataclass
class Checkpoint:
    """Named groups of tensors, and the metrics of each finished epoch.

    The schedule follows from the epoch, and so does the random state, which each epoch seeds anew.
    """

    groups: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)

    def save(self, path: Path) -> None:
        flat = {
            f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
            for group, tensors in self.groups.items()
            for name, tensor in tensors.items()
        }
        with atomic_file(path) as temporary:
            save_file(flat, temporary, {"version": str(_VERSION), "history": json.dumps(self.history)})

    @classmethod
    def load(cls, path: Path) -> "Checkpoint | None":
        if not path.is_file():
            return None
        try:
            with safe_open(path, "pt") as stored:
                if stored.metadata()["version"] == str(_VERSION):
                    checkpoint = cls(history=json.loads(stored.metadata()["history"]))
                    for key in list(stored.keys()):
                        group, _, name = key.partition("/")
                        checkpoint.groups.setdefault(group, {})[name] = stored.get_tensor(key).clone()
                    return checkpoint
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            pass
        notice(f"{path} is damaged or from another release, so this stage starts again.")
        return None
