"""Rows and columns, whatever file they came from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aspectgraph.tables.marks import cell_text

if TYPE_CHECKING:
    import pandas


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

    `schema` is the Arrow schema of a file that has one, so that its types can pass through. `questions` has what a
    survey's second header says of each column, by its position.
    """

    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    schema: Any = None
    questions: dict[int, str] = field(default_factory=dict)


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


def table_of_frame(frame: "pandas.DataFrame") -> Table:
    """Rows are named by their index, and whatever pandas uses for a missing value becomes `None`."""
    from pandas import NA, NaT

    def plain(cell: object) -> object:
        if isinstance(cell, np.ndarray):
            return [plain(item) for item in cell.tolist()]
        cell = cell.item() if isinstance(cell, np.number) else cell
        return None if cell is NA or cell is NaT or (isinstance(cell, float) and cell != cell) else cell

    def rows() -> Iterator[Row]:
        for number, (index, *cells) in enumerate(frame.itertuples(name=None), 1):
            yield Row(f"row {index}", [plain(cell) for cell in cells], None, number)

    return Table(unique_names(map(str, frame.columns)), rows)
