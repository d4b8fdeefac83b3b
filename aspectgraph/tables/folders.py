"""The files that one name stands for: a file, a folder or archive of files, or standard input."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from aspectgraph.errors import InputError
from aspectgraph.progress import notice
from aspectgraph.tables.archives import DATA_SUFFIXES, data_files, members
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Origin, Source


def _sources_in(path: Path, options: ReadOptions, name: str, folder: Path = Path()) -> Iterator[tuple[Source, Path]]:
    """One file, or each of an archive's, with its folder. Spark leaves empty ones, which add nothing to the others."""
    with Origin(name, options).blamed():
        inside = members(path)
    if len(inside) < 2:
        yield Source(path, options, name, *inside), folder
    for member in inside if len(inside) > 1 else ():
        if (source := Source(path, options, f"{name}/{member}", member)).size:
            yield source, folder / Path(member).parent


def _files_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, but nothing is read twice."""
    for entry in sorted(folder.iterdir(), key=lambda entry: (entry.is_symlink(), entry)):
        if entry.name.startswith("."):
            continue
        if not entry.exists() or entry.resolve() in seen:
            notice(f"{entry} is not read: it leads nowhere, or to what is read already.")
            continue
        seen.add(entry.resolve())
        if entry.is_dir():
            yield from _files_below(entry, seen)
        elif entry.is_file() and entry.stat().st_size:
            yield entry


@contextmanager
def sources_named(name: str, options: ReadOptions, without: Path | None = None) -> Iterator[list[tuple[Source, Path]]]:
    """Each file, with its folder within the input. `without` is the output, which a folder must not hold.

    `-` is standard input. A stream goes to a temporary file first, since it is read more than once.
    """
    path = Path(name)
    with ExitStack() as stack:
        if name == "-" or path.is_fifo():
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "input")
            with path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            name = "standard input" if name == "-" else name
        if path.is_dir():
            seen = {path.resolve()}
            files = data_files([file.relative_to(path) for file in _files_below(path, seen)], name)
            if without is not None and not seen.isdisjoint(without.resolve().parents):
                raise InputError(
                    f"{without} is inside the input folder, so it would be read as input. Put it elsewhere."
                )
            found = [one for f in files for one in _sources_in(path / f, options, str(path / f), Path(f.parent))]
        else:
            found = list(_sources_in(path, options, name))
        if not found:
            raise InputError(f"{name} holds no file that ends in {', '.join(DATA_SUFFIXES)}. Give one that does.")
        yield found
