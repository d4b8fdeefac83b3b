"""Compressed files, and the limit on what they may expand to."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from aspectgraph.errors import InputError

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


def data_files(paths: Iterable[PurePath]) -> list[PurePath]:
    """The relative paths that hold data: not notes, nor what an editor, Spark or macOS leaves beside it."""
    return [
        path
        for path in sorted(paths)
        if data_suffix(path) in DATA_SUFFIXES + ("",) * (path.suffix.lower() in PACKED_SUFFIXES)
        and path.stem.lower() not in ("readme", "license", "licence")
        and not any(part.startswith((".", "~$")) or (part[0] == "_" and "=" not in part) for part in path.parts)
    ]


@contextmanager
def _archive(file: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        archive = zipfile.ZipFile(file)
    except (*DAMAGE, ValueError, NotImplementedError) as error:
        raise InputError(f"It is not a readable xlsx workbook or zip archive ({error}). Export it again.") from error
    with archive:
        yield archive


def members(path: Path) -> list[str]:
    """The data files in a zip archive. Any other file, a workbook included, has none."""
    with path.open("rb") as stream:
        if stream.read(4) != b"PK\x03\x04":
            return []
    with _archive(path) as archive:
        names = {PurePath(name): name for name in archive.namelist() if not name.endswith("/")}
        size = sum(entry.file_size for entry in archive.infolist())
    if PurePath("[Content_Types].xml") in names:
        return []
    if PurePath("META-INF/manifest.xml") in names:
        raise InputError("It is an OpenDocument file. Save it as .xlsx or as CSV.")
    check_expansion(size, path.stat().st_size)
    found = data_files(names) or [name for name in names if name.parts and name.parts[0] != "__MACOSX"]
    if not found or (len(found) > 1 and not data_files(found)):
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
        with _archive(stream) as archive:
            # Python's zipfile unpacks its other methods without any bound on the size of a read.
            entry = archive.getinfo(member)
            if entry.flag_bits & 0x61 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError("It has a password, or an unusual compression. Unpack it first.")
            try:
                inner = archive.open(entry)
            except ValueError as error:
                raise zipfile.BadZipFile(error) from error
            yield inner
