"""Which rows of a sheet are its header. A mistake here loses rows, so the first is, unless the rest show otherwise."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

from aspectgraph.tables.columns import is_figure
from aspectgraph.tables.marks import NAMES, cell_text, plain
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source
from aspectgraph.tables.table import SAMPLE_ROWS, Row, Table, is_blank, unique_names
from aspectgraph.text.non_answers import is_non_answer

_MAX_TITLE_ROWS = 20
# "Average" may be a rating, so it needs its colon.
_TOTALS = re.compile(r"(?:grand |sub-?)?totals?(?: result)? ?:?|(?:sum|count|average|mean) ?:", re.IGNORECASE)
_WORDING = re.compile(r"(?i):$|(?:\S+ ){4}|^(?:\w+ )?(?:id|date|time|timestamp|score|rating|response|answer)$")
_FIGURE_IN_WORDS = re.compile(
    r"(?i)(?:\d+|zero|one|two|three|four|five|six|seven|eight|nine|ten|not?|last)\b.{0,12}|unknown|today|yesterday"
)
Cells = Sequence[Any]


def _rank(cells: Cells, options: ReadOptions) -> tuple[int, int, bool] | None:
    """How much a row looks like the header; `None` if it names no text column."""
    names = [plain(cell) for cell in cells if cell not in (None, "") and len(str(cell)) < 500]
    tiers = ((plain(options.text_column),),) if options.text_column else NAMES["text"]
    if not any(name in tier for tier in tiers for name in names):
        return None
    known = sum(any(name in tier for tier in role for name in names) for role in NAMES.values())
    return known, len(names), any(name in tiers[0] for name in names)


def _filled(cells: Cells) -> list[str]:
    return [text for cell in cells if (text := cell_text(cell).strip())]


def _over_figures(cells: Cells, below: Sequence[Cells]) -> list[Any]:
    """The cells that stand over columns of numbers or dates."""
    columns = (_filled([row[i] for row in below[:20] if i < len(row)]) for i in range(len(cells)))
    return [cell for cell, column in zip(cells, columns, strict=True) if column and all(map(is_figure, column))]


def _follows_titles(sample: Sequence[Row], at: int, options: ReadOptions) -> bool:
    """Whether a later row that names a text column is the header, rather than data that holds the word "review"."""
    row, above = sample[at], [_filled(row.cells) or [""] for row in sample[:at]]
    cells = _filled(row.cells)
    below = [later.cells for later in sample[at + 1 :]]
    if all(len(later) == 1 for later in below[:3]) and any(cell_text(cell).startswith(" ") for cell in row.cells[1:]):
        return False  # Prose, cut at its own commas or semicolons.
    if len(cells) > 1 and all(len(title) == 1 for title in above):
        return True
    if is_figure(cells[0]):
        return False
    if options.text_column:
        return len(above[0]) == 1 or not _rank(above[0], options)
    if any(cell.endswith((".", "!")) and len(cell.split()) > 2 for cell in cells):
        return False
    if figures := _filled(_over_figures(row.cells, below)):
        return not any(map(is_figure, figures))
    if any(map(is_figure, cells)):
        return False
    titles = all(len(title) < len(cells) or ":" in title[0] or title[0].startswith("#") for title in above)
    gaps = [b.number - a.number for a, b in pairwise(sample[at - 1 : at + 2])]
    set_apart = gaps[0] > max(gaps[1:], default=1)
    roles = sum(any(plain(cell) in tier for tier in role for cell in cells) for role in NAMES.values())
    return titles or set_apart or roles > 1 or at == len(cells) == len(above[0]) == 1 or any(map(is_figure, above[0]))


def find_header(sample: Sequence[Row], options: ReadOptions) -> tuple[tuple[int, int, bool], int] | None:
    """The rank and position of the row that best serves as the header."""
    ranks = ((_rank(row.cells, options), i) for i, row in enumerate(sample[:_MAX_TITLE_ROWS]))
    found = [(rank, i) for rank, i in ranks if rank and (i == 0 or _follows_titles(sample, i, options))]
    return max(found, key=lambda entry: entry[0], default=None)


def _extra_headers(rows: Sequence[Cells]) -> int:
    """How many rows after the header, `rows[0]`, give a survey's questions or codes rather than an answer."""
    for count, cells in enumerate(rows[1:3], 1):
        if any(cell.startswith('{"ImportId"') for cell in _filled(cells)):  # Qualtrics
            return count
    if len(rows) < 2 or len(rows[0]) < 2 or any(map(is_figure, cells := _filled(rows[1]))):
        return 0
    if "Open-Ended Response" in cells:  # SurveyMonkey
        return 1
    pairs = zip(map(cell_text, rows[0]), map(cell_text, rows[1]), strict=False)
    echoes = [cell for name, cell in pairs if plain(name).replace(" ", "") == plain(cell).replace(" ", "") != ""]
    if (over := _filled(_over_figures(rows[1], rows[2:]))) == cells != []:  # Units, and nothing else.
        return 1
    # Its own words stand where the other rows have figures. One such sign needs a second.
    words = {cell for cell in over if not is_non_answer(cell) and not _FIGURE_IN_WORDS.fullmatch(cell)}
    is_worded = any(map(_WORDING.search, words)) or any(cell.endswith("?") for cell in cells)
    return int(len(echoes) + len(words) + is_worded > 1)


def _is_totals(cells: Cells) -> bool:
    """Whether a row is a word such as "Total", and then figures."""
    if not any(isinstance(cell, str) and _TOTALS.fullmatch(cell.strip()) for cell in cells):
        return False
    label, *figures = _filled(cells)
    return bool(_TOTALS.fullmatch(label) and figures) and all(map(is_figure, figures))


def _without_totals(rows: Iterable[Row], source: Source) -> Iterator[Row]:
    """Only rows at the very end are totals. Further up, "Total" may be the name of a shop."""
    held: list[Row] = []
    for row in rows:
        held.append(row)
        if not _is_totals(row.cells) or len(held) > _MAX_TITLE_ROWS:
            yield from held
            held.clear()
    for row in held:
        source.tell(f"{row.place} holds totals, not a text, and is skipped.")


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
    if further := _extra_headers([row.cells for row in sample[header:]]):
        places = " and ".join(row.place for row in sample[header + 1 : header + 1 + further])
        source.tell(f"the header goes on in {places}, as a survey's does; that is skipped.")
    # Files that were joined end to end repeat their header.
    repeated = sample[header].cells if len(kept) > 1 else None

    def rows() -> Iterator[Row]:
        for place, cells, problem, number in _without_totals(islice(grid(), header + 1 + further, None), source):
            if cells == repeated:
                source.tell("rows that repeat the header are skipped.")
                continue
            if cells == ["```"]:  # The end of a table that was copied from a chat or from Markdown.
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

    wording = dict(enumerate(map(cell_text, sample[header + 1].cells))) if further else {}
    questions = {column: wording.get(i, "") for column, i in enumerate(kept)}
    return Table(unique_names(names[i] or f"column_{i + 1}" for i in kept), rows, questions=questions)
