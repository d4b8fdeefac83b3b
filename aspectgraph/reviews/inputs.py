"""The input of `predict` and `report`: a file, a folder or archive of files, or standard input."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from operator import itemgetter, length_hint
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import unquote

from aspectgraph.datasets.readers import table_of
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import excerpt
from aspectgraph.graphs.samplers import runs_of
from aspectgraph.inference.requests import CHUNK_CHARACTERS, CHUNK_TEXTS, Request, in_lists
from aspectgraph.progress import notice
from aspectgraph.reviews.rows import TableQuery, requests_of
from aspectgraph.storage import redirected_file, sha256_of
from aspectgraph.tables.answers import text_columns_in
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
# A chunk is full once its rows' cells hold this many times the characters that its texts may.
_CELLS_PER_TEXT = 100
T = TypeVar("T")


class Survey(NamedTuple):
    """What a first reading of the input tells.

    Attributes:
        counts: The texts in each file: one for each row and column of texts.
        characters: Those of all the texts.
        longest: Those of the longest.
        repeated: Roughly, those of an output that repeats each text for each of its aspects.
        commonest: The start of the longer text that recurs most, and its count.
    """

    counts: list[int]
    characters: int
    longest: int
    repeated: int
    commonest: tuple[str, int]


class Text(NamedTuple):
    """A text of the input, as it is handed to a worker.

    Attributes:
        row: Its row, as its own file has it.
        number: That row's number in the whole input, from 0.
        file: The number of its file.
        column: The number of its column among the columns of texts.
    """

    row: Row
    number: int
    file: int
    column: int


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
        # Each row of a file of answers names its own column of texts, so any of them will do here.
        names = text_columns or (() if source.options.text_column else text_columns_in(self.table)[:1])
        each = [replace(source.options, text_column=name) for name in names] or [source.options]
        self.columns = list(
            dict.fromkeys(find_columns(source, self.table, labelled=False, options=one) for one in each)
        )
        if len(self.columns) < len(each):
            raise source.error("A column of texts is named twice. Give each `text_column=` once.")

    def tell_of_aspects(self, query: TableQuery) -> None:
        """A column such as "term" or "target" may mean something else in this file."""
        name = "aspect" if (aspect := self.columns[0].aspect) is None else self.table.columns[aspect]
        if query.aspects is None and "aspect" not in name.lower() and not self.source.options.aspect_column:
            self.source.tell(f'the aspects are those in {name!r}. To find them instead, pass `aspect_column="none"`.')

    def requests(self, query: TableQuery, skip: int = 0) -> Iterator[Request]:
        self.tell_of_aspects(query)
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
        checksums: Those of the files, when they were opened.
        types: The Arrow types of the first columns, if every file stores the same.
    """

    def __init__(self, files: list[InputFile], text_columns: Sequence[str] = (), *, is_folder: bool = False) -> None:
        self.redirected: list[Path] = []  # The file behind standard input, if that is read.
        self.files, self.is_folder = files, is_folder
        self.checksums = [sha256_of(path) for path in self.paths]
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
    def names_aspects(self) -> bool:
        return any(file.columns[0].names_aspects for file in self.files)

    def check_unchanged(self) -> None:
        """The files are read several times, so a change would put one row's cells beside another's answers."""
        if self.checksums != [sha256_of(path) for path in self.paths]:
            raise InputError("The input changed while it was being read. Run the command again.")

    @property
    def text_positions(self) -> set[int]:
        """Where the texts are in a row. The files of a folder may differ in that."""
        return {self._shared.index(file.table.columns[own.text]) for file in self.files for own in file.columns}

    @cached_property
    def survey(self) -> Survey:
        """It takes bounded memory."""
        counts, characters, longest, squares = [], 0, 0, 0
        repeats: dict[str, int] = {}
        for file in self.files:
            # With a column of aspects, a text rightly comes once for each.
            count, may_repeat = 0, file.columns[0].names_aspects
            for cell in (row.cells[columns.text] for row in file.table.rows() for columns in file.columns):
                size = excel_length(cell) if isinstance(cell, str) else 0
                count, characters, squares = count + 1, characters + size, squares + size * size
                longest = size if size > longest else longest
                if size >= _LEAST_REPEATED_LENGTH and not may_repeat:
                    start = cell[:500]
                    repeats[start] = repeats.get(start, 0) + 1
                    if len(repeats) > 2 * _TEXTS_COUNTED:
                        repeats = dict(sorted(repeats.items(), key=itemgetter(1), reverse=True)[:_TEXTS_COUNTED])
            counts.append(count)
        commonest = max(repeats.items(), key=itemgetter(1), default=("", 0))
        return Survey(counts, characters, longest, squares // _CHARACTERS_PER_ASPECT, commonest)

    @property
    def count(self) -> int:
        return sum(self.survey.counts)

    def widened(self, file: InputFile, row: Row) -> Row:
        """A file's row as a row of the whole input."""
        if not self.is_folder:
            return row
        named = file.partition | dict(zip(file.table.columns, row.cells, strict=True))
        return row._replace(
            place=f"{file.source.name}, {row.place}", cells=[*map(named.get, self._shared), file.source.name]
        )

    def rows(self) -> Iterator[Row]:
        return (self.widened(file, row) for file in self.files for row in file.table.rows())

    def texts(self) -> Iterator[Text]:
        rows = ((number, row) for number, file in enumerate(self.files) for row in file.table.rows())
        columns = range(len(self.files[0].columns))
        return (Text(row, number, file, column) for number, (file, row) in enumerate(rows) for column in columns)

    def in_chunks(self, texts: Iterable[Text]) -> Iterator[list[Text]]:
        """Lists of about a second's work, as `in_lists` makes them, or shorter ones if the other cells are large."""
        positions = [[columns.text for columns in file.columns] for file in self.files]

        def size(text: Text) -> int:
            cells = text.row.cells
            return max(
                length_hint(cells[positions[text.file][text.column]]), sum(map(length_hint, cells)) // _CELLS_PER_TEXT
            )

        return runs_of(texts, size, CHUNK_TEXTS, CHUNK_CHARACTERS)

    def requests(self, query: TableQuery, texts: Iterable[Text]) -> Iterator[Request]:
        return requests_of(((text.row, self.files[text.file].columns[text.column]) for text in texts), query)

    def by_row(self, results: Iterable[T]) -> Iterator[tuple[Row, tuple[T, ...]]]:
        """Each row, with the results of its texts."""
        return zip(self.rows(), zip(*[iter(results)] * len(self.files[0].columns), strict=True), strict=True)

    def remaining(self, done: int) -> Iterator[tuple[InputFile, int]]:
        """The files that have texts left after the first `done`, and how many of each to skip."""
        for file, count in zip(self.files, self.survey.counts, strict=True):
            if done < count:
                yield file, done
            done = max(done - count, 0)

    def chunks(self, query: TableQuery) -> Iterator[list[Request]]:
        return in_lists(request for file in self.files for request in file.requests(query))

    def tell_of_repeats(self) -> None:
        """Say so if one text is there many times, as spam or a form's own words are."""
        text, count = self.survey.commonest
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
        try:
            yield data
        except Exception:
            data.check_unchanged()  # If it changed, that is the cause.
            raise
