"""CSV, TSV and plain lines."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from aspectgraph.tables.columns import is_figure
from aspectgraph.tables.headers import find_header
from aspectgraph.tables.source import MAX_LINE, Source
from aspectgraph.tables.table import SAMPLE_ROWS, Row, Table, table_below

_SEPARATORS = ",\t;|"


def _split_as_typed(line: str, separator: str) -> list[str]:
    """The cells of a line whose quotes don't pair up. Those round a whole cell still count."""
    mark = re.escape(separator)
    cell = rf'{mark}(?:"((?:(?!"{mark}|"$|{mark}").)*+)"(?={mark}|$)|([^{mark}]*))'
    found = re.findall(cell, separator + line.rstrip("\r\n"), re.DOTALL)
    return [quoted.replace('""', '"') or bare for quoted, bare in found]


def _split_lines(lines: list[tuple[int, str]], separator: str) -> list[list[str]]:
    """Each line's cells, whatever its quotes say. In prose a space follows a comma, so that one separates nothing."""
    mark = separator if separator == "\t" else re.escape(separator) + "(?! )"
    return [re.split(mark, line) for _, line in lines if line.strip()]


def _have_its_shape(rows: list[list[str]], record: list[str]) -> bool:
    """Whether each row has the record's width, and a number at whichever end the record has one."""
    ends = [end for end in (0, -1) if is_figure(record[end])]
    return bool(ends) and all(len(row) == len(record) and all(is_figure(row[end]) for end in ends) for row in rows)


def _are_records(rows: list[list[str]], separator: str, width: int) -> bool:
    """Whether lines that two stray quotes have joined are each a whole row."""
    if width < 2 or len(rows) < 2 or any(len(cells) < width for cells in rows):
        return False
    return width > 2 or separator == "\t" or any(all(is_figure(cells[i]) for cells in rows) for i in (0, -1))


def _grid(source: Source, separator: str, spaced: bool = False, *, trial: bool = False) -> Iterator[Row]:
    """The records that are not blank. A stray quote spoils only its own line, which is taken as typed."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    unread = source.lines()
    if separator != "\t" and re.search(r'[ "]\\"\w', source.head()):  # Spark and MySQL write \" for "".
        unread = ((n, re.sub(r'\\(["\\])', lambda m: m[1].replace('"', '""'), line)) for n, line in unread)
    returned: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []
    ran_out = False

    def take() -> str | None:
        nonlocal ran_out
        # Once a quote has stayed open to the end of the file, so would each later one.
        if ran_out and taken:
            return None
        if entry := returned.popleft() if returned else next(unread, None):
            taken.append(entry)
        ran_out = ran_out or (entry is None and len(taken) > 100)
        return entry and entry[1]

    row = width = strays = 0
    while True:
        with suppress(csv.Error):
            for cells in csv.reader(iter(take, None), delimiter=separator, strict=True, skipinitialspace=spaced):
                if len(taken) > 1 and _are_records(lines := _split_lines(taken, separator), separator, width):
                    if len(cells) != width or separator == "\t":  # Most writers of tabs quote nothing.
                        break
                    if not trial and not source.options.separator and _have_its_shape(lines, cells):
                        raise source.error(
                            f"Two quotes join lines {taken[0][0]} to {taken[-1][0]} into one cell, but each looks like "
                            f'a row. Remove the quotes, or, if it is one cell, pass `separator="{separator}"`.'
                        )
                row += 1
                # A lone pair of quotes is how a one-column file holds an empty text.
                if cells == [""] or "".join(cells).strip():
                    width = len(cells)
                    yield Row(f"line {taken[0][0]}", cells, None, row)
                taken.clear()
        if not taken:
            return
        (number, line), *rest = taken
        if rest and not trial and (strays := strays + 1) == 1:
            source.tell(f"line {number} opens a quote that it doesn't close. Each such line is read as one row.")
        returned.extendleft(reversed(rest))
        taken.clear()
        yield Row(f"line {number}", _split_as_typed(line, separator), None, row := row + 1)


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
    declared = bool(options.format or chosen) or source.suffix in (".csv", ".tsv")
    samples = {mark: list(islice(_grid(source, mark, trial=True), SAMPLE_ROWS)) for mark in chosen or _SEPARATORS}
    headers = {mark: found for mark, sample in samples.items() if (found := find_header(sample, options))}
    if headers:
        mark = max(headers, key=lambda mark: headers[mark][0])
        (_, width, _), header = headers[mark]
        # In plain lines, a later line that says just "Review" is a text like any other.
        if declared or width > 1 or header == 0:
            # A header such as `id, text` shows that the space belongs to the separator.
            spaced = width > 1 and all(cell.startswith(" ") for cell in samples[mark][header].cells[1:])
            return table_below(header, partial(_grid, source, mark, spaced), source, mark)
    widths = {mark: len(sample[0].cells) if sample else 0 for mark, sample in samples.items()}
    mark = max(samples, key=lambda mark: (_looks_like_columns(samples[mark]), widths[mark]))
    if samples[mark] and (declared or options.text_column or _looks_like_columns(samples[mark])):
        return table_below(0, partial(_grid, source, mark), source, mark)
    return read_lines(source)
