"""Writing rows in the format that a file's extension names."""

import csv
import datetime
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from aspectgraph.errors import InputError
from aspectgraph.storage import atomic_file
from aspectgraph.tables.sheets import EXCEL_CELL, EXCEL_COLUMNS, EXCEL_ROWS

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+](\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Output(NamedTuple):
    """`types` gives our own columns' types, and `stored` the Arrow types of the first ones, if known."""

    columns: list[str]
    rows: Iterable[list[Any]]
    types: dict[str, type]
    stored: Sequence[Any] = ()


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity, at any depth."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _whole(text: str) -> str:
    """Half an emoji, as a text cut by JavaScript ends in, can't be encoded. Its stand-in keeps the offsets."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        value = json.dumps(_finite(value), ensure_ascii=False, default=str)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and value.tzinfo is None:
        value = value.date()  # Excel has no dates without a time.
    return _whole(str(value))


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        value = _whole(value)
        # A leading apostrophe keeps a spreadsheet from running the text as a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(value) else value
    return value if value is None or isinstance(value, int | float) else as_text(value)


def unguarded(cell: Any) -> Any:
    """A cell of ours without the apostrophe that `_csv_cell` gave it."""
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell


def write_delimited(stream: TextIO, output: Output, separator: str = ",") -> None:
    writer = csv.writer(stream, delimiter=separator)
    writer.writerow(map(_csv_cell, output.columns))
    writer.writerows(map(_csv_cell, row) for row in output.rows)


def _open(path: Path) -> TextIO:
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def _delimited(separator: str) -> Callable[[Path, Output], None]:
    def write(path: Path, output: Output) -> None:
        with _open(path) as stream:
            write_delimited(stream, output, separator)

    return write


def _records(output: Output) -> Iterator[str]:
    for row in output.rows:
        yield json.dumps(dict(zip(output.columns, _finite(row), strict=True)), ensure_ascii=False, default=as_text)


def _json_lines(path: Path, output: Output) -> None:
    with _open(path) as stream:
        stream.writelines(record + "\n" for record in _records(output))


def _json(path: Path, output: Output) -> None:
    with _open(path) as stream:
        stream.write("[")
        stream.writelines(",\n"[not number :] + record for number, record in enumerate(_records(output)))
        stream.write("\n]\n")


def excel_length(text: str) -> int:
    """Excel counts UTF-16 units, of which an emoji has two."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def check_cell(length: int) -> None:
    if length > EXCEL_CELL:
        raise InputError(
            f"A cell has over {EXCEL_CELL:,} characters, Excel's limit; an emoji counts as two. "
            "Write .csv or .parquet, or leave the texts out with `no_text=True`."
        )


def _workbook(path: Path, output: Output) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        value = None if value != value else value
        exact = isinstance(value, int | float | Decimal) and len(str(value)) < 30 and abs(float(value)) < 1e15
        naive = isinstance(value, datetime.date | datetime.time | datetime.timedelta) and not getattr(
            value, "tzinfo", None
        )
        if value is None or exact or naive:
            return value
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", as_text(value))
        check_cell(excel_length(text))
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # Text, even if it starts with "=".
        return written

    try:
        if len(output.columns) > EXCEL_COLUMNS:
            raise InputError(f"There are over {EXCEL_COLUMNS:,} columns, Excel's limit. Write .csv or .parquet.")
        sheet.append([cell(name) for name in output.columns])
        for number, row in enumerate(output.rows, 2):
            if number > EXCEL_ROWS:
                raise InputError(f"There are over {EXCEL_ROWS:,} rows, Excel's limit. Write .csv or .parquet.")
            sheet.append([cell(value) for value in row])
    finally:
        book.save(path)


def _block(rows: Iterator[list[Any]]) -> list[list[Any]]:
    """The next row group: 20,000 rows, or fewer if their texts are long."""
    block, size = [], 0
    for row in islice(rows, 20_000):
        block.append(row)
        if (size := size + sum(len(cell) for cell in row if isinstance(cell, str))) > 30_000_000:
            break
    return block


def _parquet(path: Path, output: Output) -> None:
    import pyarrow
    from pyarrow import parquet

    arrow = {int: pyarrow.int64(), float: pyarrow.float64(), str: pyarrow.string()}
    kinds = [*output.stored, *(arrow[output.types.get(name, str)] for name in output.columns[len(output.stored) :])]
    schema, rows = pyarrow.schema(zip(map(_whole, output.columns), kinds, strict=True)), iter(output.rows)

    def array(values: Iterable[Any], kind: Any) -> Any:
        if kind == arrow[str]:
            values = [v if v is None else as_text(v) for v in values]
        return pyarrow.array(values, kind)

    with parquet.ParquetWriter(path, schema) as writer:
        while block := _block(rows):
            writer.write_batch(pyarrow.record_batch(list(map(array, zip(*block, strict=True), kinds)), schema=schema))


_WRITERS = {
    ".csv": _delimited(","),
    ".tsv": _delimited("\t"),
    ".json": _json,
    ".jsonl": _json_lines,
    ".xlsx": _workbook,
    ".parquet": _parquet,
}


def check_extension(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path} has no extension that names a format. End it in one of: {', '.join(_WRITERS)}.")


def write_file(path: Path, output: Output) -> None:
    with atomic_file(path) as temporary:
        _WRITERS[path.suffix.lower()](temporary, output)
