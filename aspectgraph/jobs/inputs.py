"""The input of `predict` and `report`: a file, a folder or archive of files, or standard input."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.packing import DATA_SUFFIXES, data_files, members
from aspectgraph.datasets.reading import find_columns, table_of
from aspectgraph.datasets.source import Origin, Source
from aspectgraph.datasets.tables.table import Row, unique_names
from aspectgraph.datasets.tables.writers import excel_length
from aspectgraph.errors import InputError
from aspectgraph.inference.requests import Query, Request
from aspectgraph.inference.rows import request_chunks
from aspectgraph.storage import redirected_file

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_CHARACTERS_PER_ASPECT = 50


class Sizes(NamedTuple):
    """A file's rows, and its texts' characters: in all, in the longest, and roughly in an output that repeats them."""

    rows: int
    characters: int
    longest: int
    repeated: int


class InputFile:
    """`partition` holds the values that the file's folders give it, as `city=Oslo/` does."""

    def __init__(self, source: Source, partition: dict[str, str | None] | None = None) -> None:
        self.source, self.table, self.partition = source, table_of(source), partition or {}
        self.columns = find_columns(source, self.table, labelled=False)
        self._sizes: Sizes | None = None

    @property
    def sizes(self) -> Sizes:
        if self._sizes is None:
            rows = characters = longest = squares = 0
            for row in self.table.rows():
                size = excel_length(text) if isinstance(text := row.cells[self.columns.text], str) else 0
                rows, characters, longest, squares = rows + 1, characters + size, max(longest, size), squares + size**2
            self._sizes = Sizes(rows, characters, longest, squares // _CHARACTERS_PER_ASPECT)
        return self._sizes

    @property
    def count(self) -> int:
        return self.sizes.rows

    def chunks(self, query: Query, skip: int = 0) -> Iterator[list[Request]]:
        # A column such as "term" or "target" may mean something else in this file.
        name = "aspect" if self.columns.aspect is None else self.table.columns[self.columns.aspect]
        if query.aspects is None and "aspect" not in name.lower() and not self.source.options.aspect_column:
            self.source.tell(f'the aspects are those in {name!r}. To find them instead, pass `aspect_column="none"`.')
        return request_chunks(islice(self.table.rows(), skip, None), self.columns, query)


class Input:
    """Files read one after another as one table. A folder's rows get its partitions' columns, and one for the file."""

    def __init__(self, files: list[InputFile], *, is_folder: bool = False) -> None:
        self.redirected: list[Path] = []  # The file behind standard input, if that is read.
        self.files, self.is_folder = files, is_folder
        stored = [name for file in files for name in file.table.columns]
        self._shared = list(dict.fromkeys([*stored, *(name for file in files for name in file.partition)]))
        self.columns = unique_names(self._shared + ["file"] * is_folder)
        schemas = [file.table.schema for file in self.files]
        self.schema = schemas[0] if all(schema is not None and schema == schemas[0] for schema in schemas) else None

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(file.source.path for file in self.files))

    @property
    def text_columns(self) -> set[int]:
        """Where the texts are in a row. The files of a folder may differ in that."""
        return {self._shared.index(file.table.columns[file.columns.text]) for file in self.files}

    @property
    def count(self) -> int:
        return sum(file.count for file in self.files)

    def rows(self) -> Iterator[Row]:
        if not self.is_folder:
            yield from self.files[0].table.rows()
            return
        for file in self.files:
            for place, cells, problem, number in file.table.rows():
                named = file.partition | dict(zip(file.table.columns, cells, strict=True))
                cells = [*map(named.get, self._shared), file.source.name]
                yield Row(f"{file.source.name}, {place}", cells, problem, number)

    def remaining(self, done: int) -> Iterator[tuple[InputFile, int]]:
        """The files that have rows left after the first `done`, and how many of each to skip."""
        for file in self.files:
            if done < file.count:
                yield file, done
            done = max(done - file.count, 0)

    def chunks(self, query: Query, done: int = 0) -> Iterator[list[Request]]:
        return (chunk for file, skip in self.remaining(done) for chunk in file.chunks(query, skip))


def _partition(folder: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part[1:])
    return {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs}


def _files_in(path: Path, options: ReadOptions, name: str, folder: Path = Path()) -> list[InputFile]:
    """One file, or each of an archive's. Spark leaves empty ones, which add nothing to the others."""
    with Origin(name, options).blamed():
        inside = members(path)
    if len(inside) < 2:
        return [InputFile(Source(path, options, name), _partition(folder))]
    sources = {member: Source(path, options, f"{name}/{member}", member) for member in inside}
    return [InputFile(s, _partition(folder / Path(member).parent)) for member, s in sources.items() if s.size]


def _input(files: list[InputFile], name: str, *, is_folder: bool = False) -> Input:
    if not files:
        raise InputError(f"{name} holds no file that ends in {', '.join(DATA_SUFFIXES)}. Give one that does.")
    return Input(files, is_folder=is_folder or len(files) > 1)


@contextmanager
def opened(name: str, options: ReadOptions, *, without: Path | None = None) -> Iterator[Input]:
    """`-` is standard input. A stream goes to a temporary file first, since it is read more than once."""
    path = Path(name)
    if name == "-" or path.is_fifo():
        with tempfile.TemporaryDirectory() as scratch:
            with (
                nullcontext(sys.stdin.buffer) if name == "-" else path.open("rb") as stream,
                Path(scratch, "input").open("wb") as copy,
            ):
                shutil.copyfileobj(stream, copy)
            name = "standard input" if name == "-" else name
            data = _input(_files_in(Path(scratch, "input"), options, name), name)
            data.redirected = redirected_file(sys.stdin) if str(path) == "-" else []
            yield data
    elif path.is_dir():
        if without is not None and without.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{without} is inside the input folder, so it would be read as input. Put it elsewhere.")
        found = data_files(file.relative_to(path) for file in path.rglob("*") if file.is_file() and file.stat().st_size)
        files = [
            file for each in found for file in _files_in(path / each, options, str(path / each), Path(each.parent))
        ]
        yield _input(files, name, is_folder=True)
    else:
        yield _input(_files_in(path, options, name), name)
