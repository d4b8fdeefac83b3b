"""Which columns a report compares: those that are asked for, and those that are plainly the dates and the ratings."""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.progress import notice
from aspectgraph.reviews.inputs import Input
from aspectgraph.reviews.report.columns import (
    PERIODS,
    Grouping,
    find_column,
    group_by,
    read_ratings,
    split_period,
    trend,
)
from aspectgraph.tables.columns import NO_COLUMN
from aspectgraph.tables.dates import read_dates
from aspectgraph.tables.marks import plain

# A name such as "date of birth" or "cleanliness rating" is not plainly the review's.
_OF_THE_REVIEW = "(?:review|feedback|response|comment|submission|survey)"
_WRITTEN = "(?:created|posted|published|submitted|reviewed|recorded)"
_DATE = re.compile(
    rf"{_OF_THE_REVIEW}?(?:date|datetime|timestamp|times?)|at|dateof{_OF_THE_REVIEW}"
    rf"|{_WRITTEN}(?:at|on|date|time)?|date{_WRITTEN}"
)
_RATING = re.compile(rf"(?:{_OF_THE_REVIEW}|star|overall|customer|user)?(?:ratings?|stars?|score)|rate|overall")
# The period by which to draw dates that span at most so many days.
_SPANS = {"day": 21, "week": 100, "month": 5 * 366, "quarter": 12 * 366}
_HIGHEST_RATING = 10


class Compared(NamedTuple):
    """`rating` is a column's name and its values. `unasked` says in words which columns nobody asked for."""

    groupings: list[Grouping]
    rating: tuple[str, list[float | None]] | None
    unasked: str

    def of_rows(self, rows: Sequence[int], mask: Callable[[str], str]) -> "Compared":
        """As the page shows them: for these rows alone, and masked."""
        groupings = [
            by._replace(title=mask(by.title), values=list(map(mask, by.values)), of=[by.of[row] for row in rows])
            for by in self.groupings
        ]
        rating = self.rating and (mask(self.rating[0]), [self.rating[1][row] for row in rows])
        return Compared(groupings, rating, self.unasked)

    def values(self, row: int) -> object:
        return [by.of[row] for by in self.groupings], self.rating and self.rating[1][row]


def _named(columns: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    return [i for i, name in enumerate(columns) if pattern.fullmatch(plain(name).replace(" ", ""))]


def _plain_trend(name: str, cells: Sequence[object], date_order: str | None) -> Grouping | None:
    """The dates by a period that suits their span; `None` if they are no dates, or all fall in one period."""
    try:
        dates = read_dates(cells, name, date_order)
    except InputError as error:
        notice(f"No trend is drawn from {name!r}. {error}")
        return None
    if not (known := sorted(set(filter(None, dates)))):
        return None
    first, last = (datetime.date.fromisoformat(f"{date}-01-01"[:10]) for date in (known[0], known[-1]))
    vaguest = min(map(len, known))
    suitable = (period for period, days in _SPANS.items() if (last - first).days <= days and PERIODS[period] <= vaguest)
    found = trend(name, dates, period := next(suitable, "year"))
    return found._replace(title=period) if len(found.times or ()) > 1 else None


def _plain_ratings(name: str, cells: Sequence[object]) -> list[float | None] | None:
    """`None` unless they vary, within the usual scales. A "score" may as well count votes."""
    try:
        ratings = read_ratings(name, cells)
    except InputError:
        return None
    values = {rating for rating in ratings if rating is not None}
    return ratings if len(values) > 1 and min(values) >= 0 and max(values) <= _HIGHEST_RATING else None


def compared_columns(data: Input, by: Sequence[str], rating: str | None, date_order: str | None) -> Compared:
    """The columns that were asked for, and then the dates and the ratings unless they were, or `none` was."""
    names = data.columns
    no_dates, no_ratings = (NO_COLUMN in asked and NO_COLUMN not in names for asked in (by, [rating]))
    periods = list(dict.fromkeys(split_period(names, one) for one in by if not (no_dates and one == NO_COLUMN)))
    rated = find_column(names, rating, "rating") if rating and not no_ratings else None
    dates, ratings = [] if no_dates else _named(names, _DATE), [] if rating else _named(names, _RATING)
    cells: dict[int, list[object]] = {i: [] for i in (*dict(periods), *dates, *ratings, rated) if i is not None}
    for row in data.rows():
        for column, own in cells.items():
            own.append(row.cells[column])

    groupings = [group_by(names[column], cells[column], period, date_order) for column, period in periods]
    found = None if rated is None else (names[rated], read_ratings(names[rated], cells[rated]))
    unasked = []
    for column in dates:
        if column in dict(periods) or any(one.times is not None for one in groupings):
            break
        if over_time := _plain_trend(names[column], cells[column], date_order):
            groupings.append(over_time)
            unasked.append(f"the dates in “{names[column]}”")
    for column in ratings:
        if not found and (values := _plain_ratings(names[column], cells[column])):
            found = names[column], values
            unasked.append(f"the ratings in “{names[column]}”")
    return Compared(groupings, found, " and ".join(unasked))
