"""Rows and columns, whatever file they came from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aspectgraph.tables.marks import cell_text

SAMPLE_ROWS = 200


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
