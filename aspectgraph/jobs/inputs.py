"""The input of `predict` and `report`: a file, a folder of files, or standard input."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path

from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.reading import find_columns, table_of
from aspectgraph.datasets.source import Source
from aspectgraph.datasets.tables.table import Row, unique_names
from aspectgraph.errors import InputError
from aspectgraph.inference.requests import Request
from aspectgraph.inference.rows import Query, request_chunks
from aspectgraph.progress import notice

_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")


class InputFile:
    def __init__(self, source: Source) -> None:
        self.source, self.table = source, table_of(source)
        self.columns = find_columns(source, self.table, labelled=False)

    @cached_property
    def count(self) -> int:
        return sum(1 for _ in self.table.rows())

    def chunks(self, query: Query, skip: int = 0) -> Iterator[list[Request]]:
        # A column such as "term" or "target" may mean something else in this file.
        name = "aspect" if self.columns.aspect is None else self.table.columns[self.columns.aspect]
        if query.aspects is None and "aspect" not in name.lower() and not self.source.options.aspect_column:
            notice(f"{self.source.name}: the aspects are those in {name!r}. To find them instead: --aspect-column none")
        return request_chunks(islice(self.table.rows(), skip, None), self.columns, query)


class Input:
    """Files read one after another as one table. A folder's rows get a last column that names their file."""

    def __init__(self, sources: list[Source], *, is_folder: bool = False) -> None:
        self.files, self.is_folder = [InputFile(source) for source in sources], is_folder
        self._shared = list(dict.fromkeys(name for file in self.files for name in file.table.columns))
        self.columns = unique_names(self._shared + ["file"] * is_folder)
        schemas = [file.table.schema for file in self.files]
        self.schema = schemas[0] if all(schema is not None and schema == schemas[0] for schema in schemas) else None

    @property
    def paths(self) -> list[Path]:
        return [file.source.path for file in self.files]

    @property
    def count(self) -> int:
        return sum(file.count for file in self.files)

    def rows(self) -> Iterator[Row]:
        if not self.is_folder:
            yield from self.files[0].table.rows()
            return
        for file in self.files:
            for place, cells, problem, number in file.table.rows():
                named = dict(zip(file.table.columns, cells, strict=True))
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


@contextmanager
def opened(name: str, options: ReadOptions, *, without: Path | None = None) -> Iterator[Input]:
    """`-` is standard input. A stream goes to a temporary file first, since it is read more than once."""
    path = Path(name)
    if name == "-" or path.is_fifo():
        with tempfile.TemporaryDirectory() as scratch:
            with (
                sys.stdin.buffer if name == "-" else path.open("rb") as stream,
                Path(scratch, "input").open("wb") as copy,
            ):
                shutil.copyfileobj(stream, copy)
            yield Input([Source(Path(scratch, "input"), options, "standard input" if name == "-" else name)])
    elif path.is_dir():
        if without is not None and without.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{without} is inside the input folder, so it would be read as input. Put it elsewhere.")
        found = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in _SUFFIXES and file.is_file()]
        found = [file for file in found if not file.name.startswith((".", "_", "~$"))]
        if not found:
            raise InputError(f"{name} holds no file that ends in {', '.join(_SUFFIXES)}. Give one that does.")
        yield Input([Source(file, options) for file in found], is_folder=True)
    else:
        yield Input([Source(path, options)])


def read_synonyms(path: Path) -> dict[str, list[str]]:
    """Lines such as `price: cost, value`, or a JSON object of lists."""
    source = Source(path, ReadOptions())
    if any(line.lstrip().startswith("{") for line in source.head().splitlines()):
        groups = source.json
        lists = groups.values() if isinstance(groups, dict) else [None]
        if not all(isinstance(terms, list) and all(isinstance(t, str) for t in terms) for terms in lists):
            raise source.error('Each name needs a list of terms, as in {"price": ["cost", "value"]}.')
    else:
        groups = {}
        for place, line in source.filled_lines():
            name, colon, terms = line.strip().partition(":")
            if not name.startswith("#"):
                if not name or ("," in name and not colon):
                    raise source.error("Write a name, a colon and its synonyms, as in `price: cost, value`.", place)
                groups.setdefault(name.strip(), []).extend(filter(None, map(str.strip, terms.split(","))))
    if not groups:
        raise source.error("It names no aspects. Write lines such as `price: cost, value`.")
    return groups
