"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any
from zipfile import ZipFile

from aspectgraph.errors import InputError
from aspectgraph.tables.archives import HELD
from aspectgraph.tables.headers import find_header, table_below
from aspectgraph.tables.source import Source
from aspectgraph.tables.table import SAMPLE_ROWS, Row, Table, is_blank

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL = 1_048_576, 16_384, 32_767


@contextmanager
def reading_as(source: Source, kind: str) -> Iterator[None]:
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
    with reading_as(source, "xlsx workbook"), source.binary() as stream:
        with ZipFile(stream) as archive:
            parts = archive.infolist()
        source.check_expansion(sum(part.file_size for part in parts))
        # All but the sheets is held in memory.
        source.check_expansion(sum(part.file_size for part in parts if "worksheets/" not in part.filename), HELD)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        yield book


def _as_shown(cell: Any) -> Any:
    from openpyxl.utils.escape import unescape

    if isinstance(cell.value, str):
        # An emoji may be escaped as its two halves.
        return unescape(cell.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _grid(source: Source, name: str) -> Iterator[Row]:
    with _workbook(source) as book:
        sheet = book[name]
        sheet.reset_dimensions()  # Some writers record a wrong size, which would hide rows.
        size = 0
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > EXCEL_ROWS:
                raise source.error(f"It has over {EXCEL_ROWS:,} rows, which Excel never writes. Export it as CSV.")
            # Many cells can share one stored string, and the empty cells before a far one are not stored at all.
            size += sum(len(cell.value) if isinstance(cell.value, str) else 8 for cell in cells)
            source.check_expansion(size)
            if not is_blank(values := [_as_shown(cell) for cell in cells]):
                yield Row(f"row {number}", values, None, number)


def read_workbook(source: Source) -> Table:
    with _workbook(source) as book:
        names = [sheet.title for sheet in book.worksheets]
    if (chosen := source.options.sheet) is not None:
        if chosen not in names:
            raise source.error(f"It has no sheet {chosen!r}. Give `sheet=` one of: {', '.join(names)}.")
        names = [chosen]
    samples = {name: list(islice(_grid(source, name), SAMPLE_ROWS)) for name in names}
    headers = {name: found[1] for name in names if (found := find_header(samples[name], source.options))}
    if len(headers) > 1:
        raise source.error(f"The sheets {', '.join(headers)} all have a text column. Choose one with `sheet=`.")
    name = next(iter(headers), None) or next((name for name in names if samples[name]), None)
    if name is None:
        raise source.error("The workbook is empty. Give one with a column of texts.")
    return table_below(headers.get(name, 0), partial(_grid, source, name), source)
