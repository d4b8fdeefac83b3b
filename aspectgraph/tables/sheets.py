"""Excel workbooks."""

import re
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice, zip_longest
from typing import Any
from zipfile import ZipFile

from aspectgraph.errors import InputError
from aspectgraph.tables.archives import HELD
from aspectgraph.tables.columns import TEXT_LIKE, is_prose
from aspectgraph.tables.headers import find_header, table_below
from aspectgraph.tables.source import Source
from aspectgraph.tables.table import SAMPLE_ROWS, Row, Table, is_blank

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CELL = 1_048_576, 16_384, 32_767
_COMPUTE = "Open the workbook in a spreadsheet, and save it."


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
def _workbook(source: Source, *, computed: bool = True) -> Iterator[Any]:
    import openpyxl

    # An open file spares openpyxl's check of the extension.
    with reading_as(source, "xlsx workbook"), source.binary() as stream:
        with ZipFile(stream) as archive:
            parts = archive.infolist()
        source.check_expansion(sum(part.file_size for part in parts))
        # All but the sheets is held in memory.
        source.check_expansion(sum(part.file_size for part in parts if "worksheets/" not in part.filename), HELD)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=computed)
        yield book


def _as_shown(cell: Any) -> Any:
    from openpyxl.utils.escape import unescape

    if isinstance(cell.value, str):
        # An emoji may be escaped as its two halves.
        return unescape(cell.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _stored_rows(source: Source, name: str, *, computed: bool) -> Generator[tuple[int, Any], None, None]:
    with _workbook(source, computed=computed) as book:
        book[name].reset_dimensions()  # Some writers record a wrong size, which would hide rows.
        yield from enumerate(book[name].iter_rows(), 1)


def _grid(source: Source, name: str) -> Iterator[Row]:
    from openpyxl.cell.read_only import EMPTY_CELL

    # openpyxl gives either values or formulas. The formulas are read only as far as a stored cell lacks its value.
    with (
        closing(_stored_rows(source, name, computed=True)) as rows,
        closing(_stored_rows(source, name, computed=False)) as formulas,
    ):
        size = 0
        for number, cells in rows:
            if number > EXCEL_ROWS:
                raise source.error(f"It has over {EXCEL_ROWS:,} rows, which Excel never writes. Export it as CSV.")
            # Many cells can share one stored string, and the empty cells before a far one are not stored at all.
            size += sum(len(cell.value) if isinstance(cell.value, str) else 8 for cell in cells)
            source.check_expansion(size)
            lacking = [i for i, c in enumerate(cells) if c is not EMPTY_CELL and c.value is None and c.data_type == "n"]
            typed = next(row for at, row in formulas if at == number) if lacking else ()
            if is_uncomputed := any(typed[i].data_type == "f" for i in lacking):
                source.tell(f"some cells hold formulas that were never computed, and count as empty. {_COMPUTE}")
            if not is_blank(values := [_as_shown(cell) for cell in cells]):
                yield Row(f"row {number}", values, None, number)
            elif is_uncomputed:
                yield Row(
                    f"row {number}", values, f"It holds only a formula that was never computed. {_COMPUTE}", number
                )


def _sentences_in(sample: list[Row]) -> int:
    """The size of a sheet's fullest column of sentences."""
    columns = ([cell for cell in column if cell] for column in zip_longest(*(row.cells for row in sample)))
    return max((len(cells) for cells in columns if is_prose(cells[1:])), default=0)


def _names_texts(sample: list[Row]) -> bool:
    """Whether a heading such as "Customer review" stands over a column."""
    headings = (cell for row in sample[:-1][:3] for cell in row.cells if isinstance(cell, str))
    return any(TEXT_LIKE.search(cell) and len(cell.split()) <= 3 for cell in headings)


def read_workbook(source: Source) -> Table:
    """The one sheet that holds texts. If another may hold some too, the user chooses."""
    with _workbook(source) as book:
        names = [sheet.title for sheet in book.worksheets]
    if (chosen := source.options.sheet) is not None:
        if chosen not in names:
            raise source.error(f"It has no sheet {chosen!r}. Give `sheet=` one of: {', '.join(names)}.")
        names = [chosen]
    samples = {name: sample for name in names if (sample := list(islice(_grid(source, name), SAMPLE_ROWS)))}
    if not samples:
        raise source.error("The workbook is empty. Give one with a column of texts.")
    headers = {name: found[1] for name, sample in samples.items() if (found := find_header(sample, source.options))}
    sentences = {name: _sentences_in(sample) for name, sample in samples.items()}
    best = max(headers or samples, key=sentences.__getitem__)

    rivals = [
        name
        for name, sample in samples.items()
        if name in (best, *headers)
        or (not source.options.text_column and (_names_texts(sample) or sentences[name] >= len(samples[best])))
    ]
    if len(rivals) > 1:
        raise source.error(f"The sheets {', '.join(rivals)} may all hold texts. Choose one with `sheet=`.")
    if len(samples) > 1:
        source.tell(f"only the sheet {best!r} is read, of {', '.join(samples)}. `sheet=` chooses another.")
    return table_below(headers.get(best, 0), partial(_grid, source, best), source)
