"""Excel workbooks and Parquet files."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count, islice
from typing import Any

from aspectgraph.datasets.source import Source
from aspectgraph.datasets.tables.table import (
    SAMPLE_ROWS,
    Row,
    Table,
    find_header,
    is_blank,
    table_below,
    unique_names,
)
from aspectgraph.errors import InputError


@contextmanager
def _reading(source: Source, kind: str) -> Iterator[None]:
    """These libraries raise a dozen unrelated types for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise source.error(f"It is not a readable {kind} ({error}). Export it again, or as CSV.") from error


@contextmanager
def _workbook(source: Source) -> Iterator[Any]:
    import openpyxl

    # An open file spares openpyxl's check of the extension.
    with _reading(source, "xlsx workbook"), source.path.open("rb") as stream:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        yield book


def _as_shown(cell: Any) -> Any:
    from openpyxl.utils.escape import unescape

    if isinstance(cell.value, str):
        return unescape(cell.value)
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _grid(source: Source, name: str) -> Iterator[Row]:
    with _workbook(source) as book:
        sheet = book[name]
        sheet.reset_dimensions()  # Some writers record a wrong size, which would hide rows.
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if not is_blank(values := [_as_shown(cell) for cell in cells]):
                yield Row(f"row {number}", values, None, number)


def read_workbook(source: Source) -> Table:
    with _workbook(source) as book:
        names = [sheet.title for sheet in book.worksheets]
    if (chosen := source.options.sheet) is not None:
        if chosen not in names:
            raise source.error(f"It has no sheet {chosen!r}. Give --sheet one of: {', '.join(names)}.")
        names = [chosen]
    samples = {name: list(islice(_grid(source, name), SAMPLE_ROWS)) for name in names}
    headers = {name: found[1] for name in names if (found := find_header(samples[name], source))}
    if len(headers) > 1:
        raise source.error(f"The sheets {', '.join(headers)} all have a text column. Choose one with --sheet.")
    name = next(iter(headers), None) or next((name for name in names if samples[name]), None)
    if name is None:
        raise source.error("The workbook is empty. Give one with a column of texts.")
    return table_below(headers.get(name, 0), partial(_grid, source, name), source)


def read_parquet(source: Source) -> Table:
    from pyarrow import parquet

    def rows() -> Iterator[Row]:
        numbers = count(1)
        with _reading(source, "Parquet file"), parquet.ParquetFile(source.path) as file:
            for batch in file.iter_batches(4096):
                for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield Row(f"row {(number := next(numbers))}", list(cells), None, number)

    with _reading(source, "Parquet file"):
        schema = parquet.read_schema(source.path)
        return Table(unique_names(schema.names), rows, schema)
