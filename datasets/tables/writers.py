"""Writing rows in the format that a file's extension names."""

import csv
import datetime
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from aspectgraph.errors import InputError
from aspectgraph.storage import atomic_file

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+](\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
EXCEL_ROWS, EXCEL_CELL = 1_048_576, 32_767


class Output(NamedTuple):
    """`types` gives our own columns' types, and `schema` the Arrow types of the first ones, if known."""

    columns: list[str]
    rows: Iterable[list[Any]]
    types: dict[str, type]
    schema: Any = None


def _as_text(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time() and value.tzinfo is None:
        value = value.date()  # Excel has no dates without a time.
    return str(value)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        # A leading apostrophe keeps a spreadsheet from running the text as a formula.
        return f"'{value}" if value.startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(value) else value
    return value if value is None or isinstance(value, int | float) else _as_text(value)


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
        cells = (None if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
        yield json.dumps(dict(zip(output.columns, cells, strict=True)), ensure_ascii=False, default=_as_text)


def _json_lines(path: Path, output: Output) -> None:
    with _open(path) as stream:
        stream.writelines(record + "\n" for record in _records(output))


def _json(path: Path, output: Output) -> None:
    with _open(path) as stream:
        stream.write("[")
        stream.writelines(",\n"[not number :] + record for number, record in enumerate(_records(output)))
        stream.write("\n]\n")


def _workbook(path: Path, output: Output) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    sheet.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        exact = isinstance(value, int | float | Decimal) and len(str(value)) < 30 and abs(float(value)) < 1e15
        naive = isinstance(value, datetime.date | datetime.time | datetime.timedelta) and not getattr(
            value, "tzinfo", None
        )
        if value is None or exact or naive:
            return value
        text = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", _as_text(value))
        if len(text) > EXCEL_CELL:
            raise InputError(f"A cell has over {EXCEL_CELL:,} characters, Excel's limit. Write .csv or .parquet.")
        written = WriteOnlyCell(sheet, text)
        written.data_type = "s"  # Text, even if it starts with "=".
        return written

    try:
        sheet.append([cell(name) for name in output.columns])
        for number, row in enumerate(output.rows, 2):
            if number > EXCEL_ROWS:
                raise InputError(f"There are over {EXCEL_ROWS:,} rows, Excel's limit. Write .csv or .parquet.")
            sheet.append([cell(value) for value in row])
    finally:
        book.save(path)


def _parquet(path: Path, output: Output) -> None:
    import pyarrow
    from pyarrow import parquet

    arrow = {int: pyarrow.int64(), float: pyarrow.float64(), str: pyarrow.string()}
    kept = [] if output.schema is None else output.schema.types
    kinds = [*kept, *(arrow[output.types.get(name, str)] for name in output.columns[len(kept) :])]
    schema, rows = pyarrow.schema(zip(output.columns, kinds, strict=True)), iter(output.rows)

    def array(values: Iterable[Any], kind: Any) -> Any:
        if kind == arrow[str]:
            values = [v if v is None else _as_text(v).encode(errors="backslashreplace") for v in values]
        return pyarrow.array(values, kind)

    with parquet.ParquetWriter(path, schema) as writer:
        while block := list(islice(rows, 20_000)):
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
