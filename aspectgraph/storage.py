"""Writing files and folders so that a reader sees the old one or the new one, never half of one."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aspectgraph.errors import InputError


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


def _flush(path: Path) -> None:
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def check_output(out: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output file that would destroy something or can't be written."""
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is a folder or a device. Give the output a file name.")
    if out.exists() and any(source.exists() and out.samefile(source) for source in inputs):
        raise InputError(f"{out} is also the input, which is never replaced. Give the output another name.")
    try:
        probe = _beside(out.resolve())
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"{out} can't be written ({error.strerror}). Choose another place.") from error


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Keep other processes and threads from writing `path` during the block. A kill frees it too."""
    from filelock import FileLock, Timeout

    # Beside it, since a folder is replaced whole.
    name = path.resolve().with_name(f".{path.resolve().name}.lock")
    name.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(name, timeout=0, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {path}. Wait for it to end, or choose another place.") from None
    try:
        yield
    finally:
        if lock.lock_counter == 1:
            with suppress(OSError):
                name.unlink()
        lock.release()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    path = path.resolve()
    temporary = _beside(path)
    try:
        yield temporary
        _flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path, *, replaces: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` if the block succeeds.

    Entries of the old folder are carried over unless the new one has them or `replaces` names them.
    """
    path = path.resolve()
    temporary = _beside(path)
    temporary.mkdir()
    try:
        yield temporary
        for written in temporary.rglob("*"):
            if written.is_file():
                _flush(written)
        if not path.exists():
            temporary.rename(path)
            return
        old = path.rename(_beside(path))
        temporary.rename(path)
        for entry in old.iterdir():
            if entry.name not in replaces and not (path / entry.name).exists():
                entry.rename(path / entry.name)
        shutil.rmtree(old)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
