"""CSV, TSV and plain lines."""

import csv
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice

from aspectgraph.datasets.source import MAX_LINE, Source
from aspectgraph.datasets.tables.table import SAMPLE_ROWS, Row, Table, find_header, is_blank, table_below

_SEPARATORS = ",\t;|"


def _grid(source: Source, separator: str, spaced: bool = False) -> Iterator[Row]:
    """The records that are not blank. A stray quote spoils only its own line, which is taken as typed."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    unread = source.lines()
    returned: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def take() -> str | None:
        if entry := returned.popleft() if returned else next(unread, None):
            taken.append(entry)
        return entry and entry[1]

    row = 0
    while True:
        try:
            for cells in csv.reader(iter(take, None), delimiter=separator, strict=True, skipinitialspace=spaced):
                row += 1
                # A lone pair of quotes is how a one-column file holds an empty text.
                if cells == [""] or not is_blank(cells):
                    yield Row(f"line {taken[0][0]}", cells, None, row)
                taken.clear()
            return
        except csv.Error:
            (number, line), *rest = taken
            returned.extendleft(reversed(rest))
            taken.clear()
            yield Row(f"line {number}", line.rstrip("\r\n").split(separator), None, row := row + 1)


def _looks_like_columns(sample: list[Row]) -> bool:
    """Whether rows without a known header are a table rather than prose with commas."""
    first = sample[0].cells if sample else []
    short = all(len(cell) <= 40 and not cell.startswith(" ") for cell in first)
    even = sum(len(row.cells) == len(first) for row in sample) >= 0.9 * len(sample)
    return len(sample) > 1 and len(first) > 1 and short and even


def read_lines(source: Source) -> Table:
    def rows() -> Iterator[Row]:
        blank: list[Row] = []  # Held back, since those at the end of the file are not texts.
        for number, line in source.lines():
            blank.append(Row(f"line {number}", [line.rstrip("\r\n")], None, number))
            if line.strip():
                yield from blank
                blank = []

    return Table(["text"], rows)


def read_delimited(source: Source) -> Table:
    """A table if a header names a text column, otherwise one text per line."""
    options = source.options
    chosen = {"\\t": "\t", "tab": "\t"}.get(options.separator or "", options.separator)
    if chosen and (len(chosen) != 1 or chosen in '"\r\n'):
        raise source.error(f"{chosen!r} can't separate cells. Give --separator one character, or `tab`.")
    declared = bool(options.format or chosen) or source.path.suffix.lower() in (".csv", ".tsv")
    samples = {mark: list(islice(_grid(source, mark), SAMPLE_ROWS)) for mark in chosen or _SEPARATORS}
    headers = {mark: found for mark, sample in samples.items() if (found := find_header(sample, source))}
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
