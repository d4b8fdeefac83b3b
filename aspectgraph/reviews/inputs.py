"""The input of `predict` and `report`: a file, a folder or archive of files, or standard input."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from aspectgraph.datasets.readers import table_of
from aspectgraph.graphs.examples import excerpt
from aspectgraph.inference.requests import Request, in_lists
from aspectgraph.progress import notice
from aspectgraph.reviews.rows import TableQuery, requests_of
from aspectgraph.storage import redirected_file
from aspectgraph.tables.folders import sources_named
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.readers import find_columns
from aspectgraph.tables.source import Source
from aspectgraph.tables.table import Row, unique_names
from aspectgraph.tables.writers import excel_length

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_CHARACTERS_PER_ASPECT = 50
# Many people write "Great food!", so only a longer text counts as repeated.
_LEAST_REPEATED_LENGTH, _LEAST_REPEATS, _TEXTS_COUNTED = 30, 3, 10_000
T = TypeVar("T")


class Sizes(NamedTuple):
    """A file's rows, and its texts' characters: in all, in the longest, and roughly in an output that repeats them."""

    rows: int
    characters: int
    longest: int
    repeated: int


class InputFile:
    """One table of the input.

    Args:
        source: The file.
        partition: The values that the file's folders give it, as `city=Oslo/` does.
        text_columns: The names of its columns of texts, if there are several.
    """

    def __init__(
        self, source: Source, partition: dict[str, str | None] | None = None, text_columns: Sequence[str] = ()
    ) -> None:
        self.source, self.table, self.partition = source, table_of(source), partition or {}
        each = [replace(source.options, text_column=name) for name in text_columns] or [source.options]
        self.columns = list(
            dict.fromkeys(find_columns(source, self.table, labelled=False, options=one) for one in each)
        )
        if len(self.columns) < len(each):
            raise source.error("A column of texts is named twice. Give each `text_column=` once.")

    def _texts(self) -> Iterator[str]:
        cells = (row.cells[columns.text] for row in self.table.rows() for columns in self.columns)
        return (cell if isinstance(cell, str) else "" for cell in cells)

    @cached_property
    def sizes(self) -> Sizes:
        texts = characters = longest = squares = 0
        for size in map(excel_length, self._texts()):
            texts, characters, longest, squares = texts + 1, characters + size, max(longest, size), squares + size**2
        return Sizes(texts // len(self.columns), characters, longest, squares // _CHARACTERS_PER_ASPECT)

    @property
    def count(self) -> int:
        """Its texts: one for each row and column of texts."""
        return self.sizes.rows * len(self.columns)

    def requests(self, query: TableQuery, skip: int = 0) -> Iterator[Request]:
        # A column such as "term" or "target" may mean something else in this file.
        name = "aspect" if (aspect := self.columns[0].aspect) is None else self.table.columns[aspect]
        if query.aspects is None and "aspect" not in name.lower() and not self.source.options.aspect_column:
            self.source.tell(f'the aspects are those in {name!r}. To find them instead, pass `aspect_column="none"`.')
        texts = ((row, columns) for row in self.table.rows() for columns in self.columns)
        return requests_of(islice(texts, skip, None), query)


def _output_type(kind: Any) -> Any:
    """Files number their categories each in its own way, so the output holds the values themselves."""
    from pyarrow import types

    return kind.value_type if types.is_dictionary(kind) else kind


class Input:
    """Files read one after another as one table. A folder's rows get its partitions' columns, and one for the file.

    Attributes:
        text_columns: The names of the columns of texts, if each row has several.
        types: The Arrow types of the first columns, if every file stores the same.
    """

    def __init__(self, files: list[InputFile], text_columns: Sequence[str] = (), *, is_folder: bool = False) -> None:
        self.redirected: list[Path] = []  # The file behind standard input, if that is read.
        self.files, self.is_folder = files, is_folder
        self.text_columns = [files[0].table.columns[columns.text] for columns in files[0].columns if text_columns]
        stored = [name for file in files for name in file.table.columns]
        self._shared = list(dict.fromkeys([*stored, *(name for file in files for name in file.partition)]))
        self.columns = unique_names(self._shared + ["file"] * is_folder)
        schemas = [[(one.name, _output_type(one.type)) for one in file.table.schema or ()] for file in files]
        self.types = [kind for _, kind in schemas[0]] if all(schema == schemas[0] for schema in schemas) else []

    @property
    def paths(self) -> list[Path]:
        return list(dict.fromkeys(file.source.path for file in self.files))

    @property
    def text_positions(self) -> set[int]:
        """Where the texts are in a row. The files of a folder may differ in that."""
        return {self._shared.index(file.table.columns[own.text]) for file in self.files for own in file.columns}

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

    def by_row(self, results: Iterable[T]) -> Iterator[tuple[Row, tuple[T, ...]]]:
        """Each row, with the results of its texts."""
        return zip(self.rows(), zip(*[iter(results)] * len(self.files[0].columns), strict=True), strict=True)

    def remaining(self, done: int) -> Iterator[tuple[InputFile, int]]:
        """The files that have texts left after the first `done`, and how many of each to skip."""
        for file in self.files:
            if done < file.count:
                yield file, done
            done = max(done - file.count, 0)

    def chunks(self, query: TableQuery, done: int = 0) -> Iterator[list[Request]]:
        return in_lists(request for file, skip in self.remaining(done) for request in file.requests(query, skip))

    def tell_of_repeats(self) -> None:
        """Say so if one text is there many times, as spam or a form's own words are. It takes bounded memory."""
        counts: Counter[str] = Counter()
        # With a column of aspects, a text rightly comes once for each.
        for file in (file for file in self.files if not file.columns[0].names_aspects):
            for text in file._texts():
                if len(text) >= _LEAST_REPEATED_LENGTH:
                    counts[text[:500]] += 1
                if len(counts) > 2 * _TEXTS_COUNTED:
                    counts = Counter(dict(counts.most_common(_TEXTS_COUNTED)))
        for text, count in counts.most_common(1):
            if count >= max(_LEAST_REPEATS, min(self.count // 100, 100)):
                notice(f"The same text is repeated {count:,} times, and each copy counts: {excerpt(text)}")


def _partition(folder: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in folder.parts if "=" in part[1:])
    return {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs}


@contextmanager
def opened(
    name: str, options: ReadOptions, *, without: Path | None = None, text_columns: Sequence[str] = ()
) -> Iterator[Input]:
    """The first three are as for `sources_named`. `text_columns` are given if there are several."""
    with sources_named(name, options, without) as sources:
        files = [InputFile(source, _partition(folder), text_columns) for source, folder in sources]
        data = Input(files, text_columns, is_folder=len(files) > 1 or Path(name).is_dir())
        data.redirected = redirected_file(sys.stdin) if name == "-" else []
        yield data
