"""A pandas DataFrame as a table."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from aspectgraph.tables.table import Row, Table, unique_names

if TYPE_CHECKING:
    import pandas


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
