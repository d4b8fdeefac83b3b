"""Compressed files, and the limit on what they may expand to."""

import bz2
import gzip
import lzma
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any

from aspectgraph.errors import InputError
from aspectgraph.progress import notice

# Real exports shrink by 3 to 30 times. A small file may expand further: to STREAMED bytes if it is read a row at a
# time, and to HELD if it is parsed whole, which can take 30 times its size in memory.
MAX_RATIO = 100
STREAMED, HELD = 200_000_000, 20_000_000
DAMAGE = (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ\0": lzma.open}
_OPENERS |= {b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)}


def check_expansion(size: int, stored: int, allowed: int = STREAMED) -> None:
    if size > (limit := max(allowed, MAX_RATIO * stored)):
        raise InputError(
            f"It expands to over {limit // 10**6:,} MB, the limit for a compressed file of {stored:,} bytes. "
            "If that is meant, give it uncompressed, as CSV or JSON Lines."
        )


def data_suffix(path: PurePath) -> str:
    """`.csv` for `a.csv` and for `a.csv.gz`."""
    return (PurePath(path.stem) if path.suffix.lower() in PACKED_SUFFIXES else path).suffix.lower()


def data_files(paths: Iterable[PurePath], holder: object) -> list[PurePath]:
    """The relative paths that hold data. The others are named in a notice, unless they are notes or hidden files."""
    visible = [
        path
        for path in sorted(paths)
        if path.stem.lower() not in ("readme", "license", "licence")
        and not any(part.startswith((".", "~$")) or (part[0] == "_" and "=" not in part) for part in path.parts)
    ]
    found = [p for p in visible if data_suffix(p) in DATA_SUFFIXES + ("",) * (p.suffix.lower() in PACKED_SUFFIXES)]
    if found and (others := sorted(set(visible) - set(found))):
        notice(f"{holder}: {len(others):,} files are not read, since their names end in no format of ours: {others[0]}")
    return found


@lru_cache(1)
def _opened(path: Path, *_: object) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    try:
        archive = zipfile.ZipFile(path)
    except (*DAMAGE, ValueError, NotImplementedError) as error:
        raise InputError(f"It is not a readable xlsx workbook or zip archive ({error}). Export it again.") from error
    entries: dict[str, zipfile.ZipInfo] = {}
    copies: Counter[str] = Counter()
    for entry in (entry for entry in archive.infolist() if not entry.is_dir()):
        name = PurePosixPath(entry.filename).as_posix()
        while name in entries:  # An archive may hold two files of one name.
            copies[entry.filename] += 1
            original = PurePosixPath(entry.filename)
            name = str(original.parent / f"({copies[entry.filename] + 1}) {original.name}")
        entries[name] = entry
    return archive, entries


def _archive(path: Path) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    """A zip archive and its files. The last one stays open, or each of its files would read its whole index again."""
    status = path.stat()
    return _opened(path.resolve(), status.st_ino, status.st_size, status.st_ctime_ns, os.getpid())


def members(path: Path) -> list[str]:
    """The data files in a zip archive. Any other file, a workbook included, has none."""
    with path.open("rb") as stream:
        if stream.read(4) != b"PK\x03\x04":
            return []
    _, entries = _archive(path)
    names, size = {PurePath(name): name for name in entries}, sum(entry.file_size for entry in entries.values())
    if PurePath("[Content_Types].xml") in names:
        return []
    if PurePath("META-INF/manifest.xml") in names:
        raise InputError("It is an OpenDocument file. Save it as .xlsx or as CSV.")
    check_expansion(size, path.stat().st_size)
    data = data_files(names, path)
    found = data or [name for name in names if name.parts and name.parts[0] != "__MACOSX"]
    if not found or (len(found) > 1 and not data):
        raise InputError(f"It holds no file that ends in {', '.join(DATA_SUFFIXES)}. Unpack it, and give one file.")
    return [names[name] for name in found]


@contextmanager
def unpacked(path: Path, member: str | None) -> Iterator[IO[bytes]]:
    """The bytes of a file, of the member of a zip archive, or of what gzip, bzip2 or xz packed."""
    with path.open("rb") as stream:
        start = stream.peek(10)
        if member is None:
            opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
            yield opener(stream) if opener else stream
            return
        archive, entries = _archive(path)
        entry = entries[member]
        # Python's zipfile unpacks its other methods without any bound on the size of a read.
        if entry.flag_bits & 0x61 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("It has a password, or an unusual compression. Unpack it first.")
        try:
            inner = archive.open(entry)
        except ValueError as error:
            raise zipfile.BadZipFile(error) from error
        with inner:
            yield inner
