"""Writing rows in the format that a file's extension names.

A format encodes rows in blocks, and then joins those into a file. So other processes can do the encoding.
"""

import csv
import datetime
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO, Any, NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.graphs.samplers import runs_of
from aspectgraph.storage import atomic_file
from aspectgraph.tables.sheets import EXCEL_CELL, EXCEL_COLUMNS, EXCEL_ROWS

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"[-+](\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SURROGATE = re.compile("[\ud800-\udfff]")
# The most in a block, and about the most in one of Parquet's row groups.
_BLOCK_ROWS, _BLOCK_CHARACTERS = 20_000, 30_000_000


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


def _delimited_block(separator: str, output: Output) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(_csv_cell, row) for row in output.rows)
    return text.getvalue().encode()


def _join_delimited(separator: str, stream: IO[bytes], header: Output, blocks: Iterable[bytes]) -> None:
    stream.write(_delimited_block(separator, header._replace(rows=[header.columns])))
    stream.writelines(blocks)


def _json_block(between: str, output: Output) -> bytes:
    records = (dict(zip(output.columns, _finite(row), strict=True)) for row in output.rows)
    text = between.join(json.dumps(record, ensure_ascii=False, default=as_text) for record in records)
    return text.encode(errors="backslashreplace")


def _join_json_lines(stream: IO[bytes], _: Output, blocks: Iterable[bytes]) -> None:
    stream.writelines(block + b"\n" for block in blocks)


def _join_json(stream: IO[bytes], _: Output, blocks: Iterable[bytes]) -> None:
    stream.write(b"[")
    stream.writelines((b",\n" if number else b"\n") + block for number, block in enumerate(blocks))
    stream.write(b"\n]\n")


def excel_length(text: str) -> int:
    """Excel counts UTF-16 units, of which an emoji has two."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def check_cell(length: int) -> None:
    if length > EXCEL_CELL:
        raise InputError(
            f"A cell has over {EXCEL_CELL:,} characters, Excel's limit; an emoji counts as two. "
            "Write .csv or .parquet, or leave the texts out with `no_text=True`."
        )


def _join_workbook(stream: IO[bytes], header: Output, blocks: Iterable[list[list[Any]]]) -> None:
    """openpyxl has no way to encode rows apart from their sheet, so these blocks are just rows."""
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
        if len(header.columns) > EXCEL_COLUMNS:
            raise InputError(f"There are over {EXCEL_COLUMNS:,} columns, Excel's limit. Write .csv or .parquet.")
        sheet.append([cell(name) for name in header.columns])
        for number, row in enumerate(chain.from_iterable(blocks), 2):
            if number > EXCEL_ROWS:
                raise InputError(f"There are over {EXCEL_ROWS:,} rows, Excel's limit. Write .csv or .parquet.")
            sheet.append([cell(value) for value in row])
    finally:
        book.save(stream)


def _arrow_schema(output: Output) -> Any:
    import pyarrow

    arrow = {int: pyarrow.int64(), float: pyarrow.float64(), str: pyarrow.string()}
    kinds = [*output.stored, *(arrow[output.types.get(name, str)] for name in output.columns[len(output.stored) :])]
    return pyarrow.schema(zip(map(_whole, output.columns), kinds, strict=True))


def _arrow_block(output: Output) -> Any:
    import pyarrow

    def array(values: Iterable[Any], kind: Any) -> Any:
        if kind == pyarrow.string():
            values = [v if v is None else as_text(v) for v in values]
        return pyarrow.array(values, kind)

    schema = _arrow_schema(output)
    return pyarrow.record_batch(list(map(array, zip(*output.rows, strict=True), schema.types)), schema=schema)


def _join_parquet(stream: IO[bytes], header: Output, blocks: Iterable[Any]) -> None:
    from pyarrow import Table, parquet

    def share_of_group(block: Any) -> int:
        return max(block.num_rows, block.nbytes * _BLOCK_ROWS // _BLOCK_CHARACTERS)

    with parquet.ParquetWriter(stream, _arrow_schema(header)) as writer:
        for group in runs_of(blocks, share_of_group, most=_BLOCK_ROWS, full=_BLOCK_ROWS):
            writer.write_table(Table.from_batches(group))


class Format(NamedTuple):
    """`encode` makes a block of some rows. `join` writes a file from the columns of an `Output` and from blocks."""

    encode: Callable[[Output], Any]
    join: Callable[[IO[bytes], Output, Iterable[Any]], None]


FORMATS = {
    ".csv": Format(partial(_delimited_block, ","), partial(_join_delimited, ",")),
    ".tsv": Format(partial(_delimited_block, "\t"), partial(_join_delimited, "\t")),
    ".json": Format(partial(_json_block, ",\n"), _join_json),
    ".jsonl": Format(partial(_json_block, "\n"), _join_json_lines),
    ".xlsx": Format(attrgetter("rows"), _join_workbook),
    ".parquet": Format(_arrow_block, _join_parquet),
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"{path} has no extension that names a format. End it in one of: {', '.join(FORMATS)}.")
    return FORMATS[path.suffix.lower()]


def _characters(row: list[Any]) -> int:
    return sum(len(cell) for cell in row if isinstance(cell, str | bytes))


@dataclass
class Blocks:
    """The rows of an output as blocks of a bounded size, each of which is encoded when it is wanted."""

    output: Output
    encode: Callable[[Output], Any]

    def __iter__(self) -> Iterator[Any]:
        for rows in runs_of(self.output.rows, _characters, _BLOCK_ROWS, _BLOCK_CHARACTERS):
            yield self.encode(self.output._replace(rows=rows))

    def ready(self) -> Iterable[Any]:
        """The blocks, for another process: encoded now, unless rows that repeat a long text would fill the memory."""
        output = self.output._replace(rows=list(self.output.rows))
        is_small = 0 < sum(map(_characters, output.rows)) < _BLOCK_CHARACTERS
        return [self.encode(output)] if is_small else Blocks(output, self.encode)


def write_file(path: Path, output: Output) -> None:
    encode, join = format_of(path)
    with atomic_file(path) as temporary, temporary.open("wb") as stream:
        join(stream, output, Blocks(output, encode))
