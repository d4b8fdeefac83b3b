"""The state of an unfinished run: a folder with its identity, and a safetensors file for each stage."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from aspectgraph.errors import InputError
from aspectgraph.pipeline.folder import RUN_FILES, RUN_IDENTITY
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file, remove_own
from aspectgraph.training.distributed import World

_VERSION = "2"
Record = dict[str, Any]


@dataclass
class Checkpoint:
    """Tensors named `group/name`, and the metrics of each finished epoch.

    The schedule follows from the epoch, and so does the random state, which each epoch seeds anew.
    """

    tensors: dict[str, Tensor] = field(default_factory=dict)
    history: list[Record] = field(default_factory=list)

    def add(self, group: str, tensors: dict[str, Tensor]) -> None:
        self.tensors |= {f"{group}/{name}": t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}

    def group(self, group: str) -> dict[str, Tensor]:
        return {key.partition("/")[2]: tensor for key, tensor in self.tensors.items() if key.startswith(f"{group}/")}

    def save(self, path: Path) -> None:
        with atomic_file(path) as temporary:
            save_file(self.tensors, temporary, {"version": _VERSION, "history": json.dumps(self.history)})

    @classmethod
    def load(cls, path: Path | None, world: World) -> Checkpoint:
        """The main process's, since on another machine a rank may not see the folder. Without one, it is empty."""
        found = cls._read(path) if world.is_main and path and path.is_file() else cls()
        return cls(world.broadcast_tensors(found.tensors), world.broadcast(found.history))

    @classmethod
    def _read(cls, path: Path) -> Checkpoint:
        try:
            with safe_open(path, "pt") as stored:
                if stored.metadata()["version"] == _VERSION:
                    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
                    return cls(tensors, json.loads(stored.metadata()["history"]))
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            pass
        notice(f"{path} is damaged or from another release, so this stage starts again.")
        return cls()


def claim(folder: Path, identity: Record, *, resume: bool, overwrite: bool) -> None:
    """Make `folder` the home of the checkpoints of the run with this identity."""
    record = folder / RUN_IDENTITY
    try:
        earlier = json.loads(record.read_bytes())
    except (OSError, ValueError):
        earlier = None
    if not (isinstance(earlier, dict) and "data_hash" in earlier):
        if taken := [name for name in RUN_FILES if (folder / name).exists() and not overwrite]:
            raise InputError(f"{folder / taken[0]} is no part of a run, and would be lost. Choose another folder.")
    elif any(folder.glob("*.safetensors")):
        differing = [key for key in earlier | identity if earlier.get(key) != identity.get(key)]
        if resume and not differing:
            return
        if not overwrite:
            cause = f"with another {differing[0]} ({earlier.get(differing[0])})" if differing else "like this one"
            cause = "on other vectors, parses or code" if differing == ["inputs_hash"] else cause
            raise InputError(
                f"{folder.parent} holds an unfinished run {cause}. Repeat it with `resume=True` to finish it, "
                "or pass `overwrite=True` to start again."
            )
    remove_own(folder, RUN_FILES)
    with atomic_file(record) as temporary:
        temporary.write_text(json.dumps(identity))
