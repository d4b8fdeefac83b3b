"""The disk cache of what we compute. An entry is a folder, named after all its inputs, so it can't go stale."""

import hashlib
import json
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from aspectgraph.environment import cache_root
from aspectgraph.storage import atomic_folder

T = TypeVar("T")
JSON = "value.json"
_UNREADABLE = (OSError, ValueError, KeyError, TypeError)


def digest(key: object) -> str:
    """A short name for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:24]


def private_cache() -> Path:
    """The part of the cache that its owner alone can open, for all that is computed from a user's own texts."""
    folder = cache_root() / "private"
    with suppress(OSError):  # `cached` does without a folder that can't be written.
        folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def entry_for(folder: Path, key: object) -> Path:
    return folder / digest(key)


def cached(entry: Path, write: Callable[[Path], object], read: Callable[[Path], T], *, force: bool = False) -> T:
    """What `read` makes of the entry. If that fails, or with `force`, `write` first fills an empty folder anew."""
    from filelock import FileLock

    with ExitStack() as stack:
        if not force:
            with suppress(*_UNREADABLE):
                return read(entry)
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(TemporaryDirectory(dir=entry.parent, prefix="."))
            stack.enter_context(FileLock(entry.with_suffix(".lock")))
        except OSError:  # A cache that can't be written costs only time.
            entry = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)), entry.name)
        if not force:
            with suppress(*_UNREADABLE):
                return read(entry)  # Another process wrote it while this one waited.
        with atomic_folder(entry) as fresh:
            write(fresh)
        return read(entry)


def cached_json(entry: Path, make: Callable[[], object], read: Callable[[Any], T], *, force: bool = False) -> T:
    """`cached`, for a value that JSON can hold."""
    return cached(
        entry,
        lambda folder: (folder / JSON).write_text(json.dumps(make(), separators=(",", ":"))),
        lambda folder: read(json.loads((folder / JSON).read_bytes())),
        force=force,
    )
