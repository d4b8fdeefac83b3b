"""CSV, TSV and plain lines."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, tee

from aspectgraph.tables.columns import is_figure
from aspectgraph.tables.headers import find_header, table_below
from aspectgraph.tables.source import MAX_LINE, Source
from aspectgraph.tables.table import SAMPLE_ROWS, Row, Table

_SEPARATORS = ",\t;|"


def _joins_rows(lines: list[str], cells: list[str], separator: str, width: int) -> bool:
    """Whether two stray quotes have made one record of lines that are each a row of this width."""
    # In prose a space follows a comma, so that one separates nothing.
    mark = separator if separator == "\t" else re.escape(separator) + "(?! )"
    rows = [re.split(mark, line) for line in lines if line.strip()]
    if width < 2 or len(rows) < 2 or any(len(row) < width for row in rows):
        return False
    ends = [end for end in (0, -1) if is_figure(cells[end])]
    same_shape = bool(ends) and all(len(row) == width and all(is_figure(row[end]) for end in ends) for row in rows)
    return same_shape or separator == "\t" or (len(cells) != width and width > 2)


def _grid(source: Source, separator: str, spaced: bool = False, *, strict: bool = True) -> Iterator[Row]:
    """The records that are not blank. Unless it is `strict`, a stray quote is no error."""
    lines = (line for _, line in source.lines())
    if separator != "\t" and re.search(r'[ "]\\"\w', source.head()):  # Spark and MySQL write \" for "".
        lines = (re.sub(r'\\(["\\])', lambda m: m[1].replace('"', '""'), line) for line in lines)
    to_parse, to_check = tee(lines)
    reader = csv.reader(to_parse, delimiter=separator, strict=strict, skipinitialspace=spaced)
    first, width, name = 1, 0, separator.replace("\t", "tab")
    try:
        for number, cells in enumerate(reader, 1):
            own = list(islice(to_check, reader.line_num + 1 - first))
            if strict and own[1:] and not source.options.separator and _joins_rows(own, cells, separator, width):
                raise source.error(
                    f"Two quotes join lines {first} to {reader.line_num} into one cell, but each looks like a row. "
                    f'Remove the quotes, or, if it is one cell, pass `separator="{name}"`.'
                )
            # A lone pair of quotes is how a one-column file holds an empty text.
            if cells == [""] or "".join(cells).strip():
                width = len(cells)
                yield Row(f"line {first}", cells, None, number)
            first = reader.line_num + 1
    except csv.Error:
        if strict:
            raise source.error(
                "A cell opens with a quote, but doesn't end with one. Remove that quote, or put the cell in quotes and "
                'double those inside it. If each line is just a text, pass `format="lines"`.',
                f"line {first}",
            ) from None


def _tab_lines(source: Source) -> Iterator[Row]:
    """A row for each line. Most writers of tabs quote nothing, so a quote that doesn't pair up is the text's own."""
    for number, line in source.lines():
        try:
            cells = next(csv.reader([line], delimiter="\t", strict=True))
        except csv.Error:
            cells = line.rstrip("\r\n").split("\t")
        if "".join(cells).strip():
            yield Row(f"line {number}", cells, None, number)


def _table(source: Source, header: int, separator: str, spaced: bool = False) -> Table:
    tabs = {line.count("\t") for _, line in source.filled_lines()} if separator == "\t" and not spaced else set()
    a_row_a_line = len(tabs) == 1 and tabs != {0}
    grid = partial(_tab_lines, source) if a_row_a_line else partial(_grid, source, separator, spaced)
    return table_below(header, grid, source, separator)


def _looks_like_columns(sample: list[Row]) -> bool:
    """Whether rows without a known header are a table rather than prose with commas."""
    first = sample[0].cells if sample else []
    short = all(len(cell) <= 40 and not cell.startswith(" ") for cell in first)
    even = sum(len(row.cells) == len(first) for row in sample) >= 0.9 * len(sample)
    return len(sample) > 1 and len(first) > 1 and short and even


def read_lines(source: Source) -> Table:
    def rows() -> Iterator[Row]:
        done = 0  # Blank lines are held back, since those at the end of the file are not texts.
        for number, line in source.lines():
            if line.strip():
                yield from (Row(f"line {blank}", [""], None, blank) for blank in range(done + 1, number))
                yield Row(f"line {number}", [line.rstrip("\r\n")], None, done := number)

    return Table(["text"], rows)


def read_delimited(source: Source) -> Table:
    """A table if a header names a text column, otherwise one text per line."""
    options = source.options
    chosen = {"\\t": "\t", "tab": "\t"}.get(options.separator or "", options.separator)
    if chosen and (len(chosen) != 1 or chosen in '"\r\n'):
        raise source.error(f"{chosen!r} can't separate cells. Give `separator=` one character, or the word tab.")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    declared = bool(options.format or chosen) or source.suffix in (".csv", ".tsv")
    samples = {mark: list(islice(_grid(source, mark, strict=False), SAMPLE_ROWS)) for mark in chosen or _SEPARATORS}
    headers = {mark: found for mark, sample in samples.items() if (found := find_header(sample, options))}
    if headers:
        mark = max(headers, key=lambda mark: headers[mark][0])
        (_, width, _), header = headers[mark]
        # In plain lines, a later line that says just "Review" is a text like any other.
        if declared or width > 1 or header == 0:
            # A header such as `id, text` shows that the space belongs to the separator.
            spaced = width > 1 and all(cell.startswith(" ") for cell in samples[mark][header].cells[1:])
            return _table(source, header, mark, spaced)
    widths = {mark: len(sample[0].cells) if sample else 0 for mark, sample in samples.items()}
    mark = max(samples, key=lambda mark: (_looks_like_columns(samples[mark]), widths[mark]))
    if samples[mark] and (declared or options.text_column or _looks_like_columns(samples[mark])):
        return _table(source, 0, mark)
    return read_lines(source)
