"""Rows and columns, whatever file they came from."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from aspectgraph.tables.columns import cell_text, has_role, is_figure
from aspectgraph.tables.headers import extra_headers
from aspectgraph.tables.source import Source

SAMPLE_ROWS = 200
_TOTALS = re.compile(r"\s*(?:(?:grand |sub-?)?totals?(?: result)?|sum|count|average|mean)\s*:?\s*", re.IGNORECASE)


class Row(NamedTuple):
    """A row's place in its file, its cells as typed, and what is wrong with it, if anything.

    `number` is the row's own, as a spreadsheet shows it: from 1, counting the header and blank rows. Formats
    without a header count their lines or records.
    """

    place: str
    cells: list[Any]
    problem: str | None = None
    number: int = 0


@dataclass
class Table:
    """Column names, and a function that streams the rows from the start each time it is called.

    `schema` is the Arrow schema of a file that has one, so that its types can pass through.
    """

    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    schema: Any = None


def unique_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    used, result = set(taken), []
    copies: Counter[str] = Counter()
    for name in names:
        candidate = name
        while candidate in used:
            copies[name] += 1
            candidate = f"{name}_{copies[name] + 1}"
        used.add(candidate)
        result.append(candidate)
    return result


def is_blank(cells: Sequence[Any]) -> bool:
    return not any(cell_text(cell).strip() for cell in cells)


def _is_totals(cells: Sequence[Any], names: Sequence[str]) -> bool:
    """Whether a row has one word such as "Total", and otherwise figures. As a text, "Average" is a review."""
    if len(cells) < 2 or not any(isinstance(cell, str) and _TOTALS.fullmatch(cell) for cell in cells):
        return False
    filled = [(name, cell) for name, cell in zip(names, cells, strict=False) if cell_text(cell).strip()]
    words = [(name, cell) for name, cell in filled if not is_figure(cell)]
    if len(words) != 1 or len(filled) < 2:
        return False
    other_text = any(has_role(name, "text") for name in names if name != words[0][0])
    return other_text or "total" in str(words[0][1]).lower()


def table_below(header: int, grid: Callable[[], Iterator[Row]], source: Source, separator: str = " ") -> Table:
    """The table whose column names are in row `header` of the grid."""
    sample = list(islice(grid(), header + SAMPLE_ROWS))
    if header:
        source.tell(f"the header is at {sample[header].place}; what stands above it is skipped.")
    names = [cell_text(cell).strip() for cell in sample[header].cells] if sample else []
    kept = [
        i for i, name in enumerate(names) if name or any(not is_blank(row.cells[i : i + 1]) for row in sample[header:])
    ]
    dropped = sorted(set(range(len(names))) - set(kept))
    if further := extra_headers([row.cells for row in sample[header:]]):
        places = " and ".join(row.place for row in sample[header + 1 : header + 1 + further])
        source.tell(f"the header goes on in {places}, as a survey's does; that is skipped.")
    # Files that were joined end to end repeat their header.
    repeated = sample[header].cells if len(kept) > 1 else None

    def rows() -> Iterator[Row]:
        for place, cells, problem, number in islice(grid(), header + 1 + further, None):
            if cells == repeated:
                source.tell("rows that repeat the header are skipped.")
                continue
            if _is_totals(cells, names):
                source.tell(f"{place} holds totals, not a text, and is skipped.")
                continue
            if len(cells) == len(names) and not dropped:
                yield Row(place, cells, problem, number)
                continue
            cells = cells + [""] * (len(names) - len(cells))
            values = [cells[i] for i in kept]
            extra = [cells[i] for i in dropped] + cells[len(names) :]
            if not is_blank(extra) and values:
                values[-1] = separator.join(map(cell_text, [values[-1], *extra]))
                if len(names) > 1:
                    problem = "It has more cells than the header. Quote cells that hold the separator."
            yield Row(place, values, problem, number)

    return Table(unique_names(names[i] or f"column_{i + 1}" for i in kept), rows)
