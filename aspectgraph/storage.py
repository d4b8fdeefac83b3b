"""The one rule for all that we write.

We delete or replace only what we made. An existing output needs `overwrite=True`, and a file that the job reads is
refused even then. A reader sees the old file or the new one, never half of one. A replaced file keeps its permissions,
and a new one follows the umask.

A command calls `check_output` before it does any work, and writes through `atomic_file` or `atomic_folder`.
"""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, Any

from aspectgraph.errors import InputError

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STAGE = ".aspectgraph-writing-"


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def redirected_file(stream: IO[Any] | None) -> list[Path]:
    """A path to what a standard stream is connected to, as in `< reviews.csv`. The list is empty if it has none."""
    with suppress(OSError, ValueError):
        return [Path(f"/dev/fd/{stream.fileno()}")] if stream else []
    return []


def _beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.tmp")


def check_writable(path: Path) -> None:
    """Refuse a place where no file or folder can be made."""
    try:
        probe = _beside(path.resolve())
        probe.touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"{path} can't be written ({error.strerror}). Choose another place.") from error


def check_output(out: Path, *inputs: str | os.PathLike[str] | None, overwrite: bool = True) -> None:
    """Refuse an output file that would destroy something or can't be written.

    `inputs` is all that the job reads. A folder, such as a model's, stands for the files in it. `None`, and a name that
    is no path, are ignored.
    """
    check_writable(out)
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out} is a folder or a device. Give the output a file name.")
    for source in (Path(name) for name in inputs if name and Path(name).exists()):
        if out.samefile(source) or out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{out} is part of the input, which is never replaced. Give the output another name.")
    if not overwrite:
        raise InputError(f"{out} already exists. Give the output another name, or pass `overwrite=True` to replace it.")


@contextmanager
def reserved(path: Path) -> Iterator[None]:
    """Keep other processes and threads from writing `path` during the block. A kill frees it too."""
    from filelock import FileLock, Timeout

    # Beside it, since a folder is replaced whole.
    name = path.resolve().with_name(f".{path.resolve().name}.aspectgraph-lock")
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
def _naming_full_disk(path: Path) -> Iterator[None]:
    """Raise a full disk as an `OSError` about `path`. Libraries raise their own types, about the temporary file."""
    try:
        yield
    except Exception as error:
        for code in _DISK_FULL:
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code), str(path)) from error
        raise


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode of `old`, if that exists, and its group and owner where the system allows."""
    if not old.exists():
        return
    status = old.stat()
    with suppress(OSError, AttributeError):  # Windows has no `chown`.
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    with suppress(OSError):  # Some file systems have no modes.
        shutil.copymode(old, new)


def _flush(path: Path) -> None:
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


@contextmanager
def _owning(stage: Path) -> Iterator[None]:
    """Hold a stage's lock, which a kill frees, and delete the stage afterwards. If it is held, raise an `OSError`."""
    from filelock import FileLock

    lock = stage.with_suffix(".lock")
    with FileLock(lock, timeout=0):
        try:
            yield
        finally:
            shutil.rmtree(stage, ignore_errors=True)
            with suppress(OSError):
                lock.unlink()


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    """Yield a place to write the new `path`, in a private folder beside it that is deleted afterwards.

    Such folders that killed writers have left there are deleted first.
    """
    for left in list(path.parent.glob(f"{_STAGE}*.tmp")):
        with suppress(OSError), _owning(left):
            pass
    stage = path.with_name(f"{_STAGE}{uuid.uuid4().hex[:8]}.tmp")
    with _naming_full_disk(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _owning(stage):
            stage.mkdir(0o700)
            yield stage / path.name


def _finish(new: Path, old: Path) -> None:
    """Flush a written file, and give it the permissions of the file that it replaces, or else the usual ones."""
    _flush(new)
    usual = _beside(new)  # Some libraries, such as safetensors, ignore the umask.
    usual.touch()
    copy_permissions(old if old.is_file() else usual, new)
    usual.unlink()


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds."""
    path = path.resolve()
    with _staged(path) as new:
        yield new
        _finish(new, path)
        new.replace(path)


def remove_own(folder: Path, own: Collection[str]) -> None:
    """Delete the entries of `folder` whose relative paths match a pattern in `own`, and the folders that this empties.

    Links to folders are not followed.
    """
    for entry in sorted(folder.rglob("*"), reverse=True):
        relative = entry.relative_to(folder)
        if any(fnmatchcase(relative.as_posix(), p) and p.count("/") == len(relative.parts) - 1 for p in own):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
            for parent in relative.parents:
                with suppress(OSError):
                    (folder / parent).rmdir()


def _carry_over(old: Path, new: Path) -> None:
    """Move all that `new` lacks from `old` into it, at any depth."""
    for entry in old.iterdir():
        if not os.path.lexists(target := new / entry.name):
            entry.rename(target)
        elif entry.is_dir() and not entry.is_symlink() and target.is_dir():
            _carry_over(entry, target)


@contextmanager
def atomic_folder(path: Path, *, replaces: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` if the block succeeds.

    What the old folder holds is carried over, at any depth, unless the new one has it too or it is ours: `replaces`
    holds the patterns of our own files, such as `unfinished/*.safetensors`.
    """
    path = path.resolve()
    with _staged(path) as new:
        new.mkdir()
        yield new
        for written in [*new.rglob("*"), new]:
            if written.is_file():
                _finish(written, path / written.relative_to(new))
            else:
                copy_permissions(path / written.relative_to(new), written)
        if not path.exists():
            new.rename(path)
            return
        old = path.rename(_beside(path))
        try:
            new.rename(path)
        except BaseException:
            old.rename(path)
            raise
        remove_own(old, replaces)
        if old.exists():
            _carry_over(old, path)
            shutil.rmtree(old)
