"""The file's other columns: the groups and dates to compare, the ratings and the ids."""

import calendar
import datetime
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import excerpt
from aspectgraph.progress import notice
from aspectgraph.tables.columns import NO_COLUMN
from aspectgraph.tables.dates import read_dates
from aspectgraph.tables.marks import cell_text, plain

# How much of `2026-01-31` each period needs.
PERIODS = {"year": 4, "quarter": 7, "month": 7, "week": 10, "day": 10}
_BLANK = "(blank)"
_IDS = ("review id", "reviewid", "id")
_MONTHS, _DAYS = (
    {name.lower()[:size]: number for number, name in enumerate(names) if name for size in (3, 4, 9)}
    for names in (calendar.month_name, calendar.day_name)
)
_LIKE_A_DATE = re.compile(
    rf"(19|20)\d\d[-/.]\d\d?\b|\d[-/.](19|20)\d\d\b|\d/\d\d?/\d\d|\b({'|'.join(_MONTHS)})\W+\d", re.IGNORECASE
)
_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(_NUMBERS)})\b")
_YES = ("yes", "y", "true", "recommended", "thumbs up", "up", "👍")
_NO = ("no", "n", "false", "not recommended", "thumbs down", "down", "👎")
_RATING = re.compile(
    r"(?:rated )?([-+]?\d{1,9}(?:[.,]\d+)?(?:e[-+]?\d\d?)?) ?(?:(?:/|out of|of) ?(\d+))? ?(?:stars?|[★⭐*%])?"
)


class Grouping(NamedTuple):
    """One `--by`.

    Attributes:
        values: The groups, in the order to show them.
        of: Each review's group, as a position in `values`.
        times: For dates, where each value lies on an axis of time. The blank, which comes last, has no place there.
        period: The unit of that axis, such as `month`.
    """

    title: str
    values: list[str]
    of: list[int]
    times: list[int] | None = None
    period: str | None = None


def find_column(columns: Sequence[str], name: str, keyword: str) -> int:
    matches = [i for i, column in enumerate(columns) if plain(column) == plain(name)]
    if not matches:
        raise InputError(f"There is no column {name!r}. Give `{keyword}=` one of: {', '.join(columns)}.")
    return columns.index(name) if name in columns else matches[0]


def find_ids(columns: Sequence[str], name: str | None) -> int | None:
    if name is None:
        name = next((known for known in _IDS if known in map(plain, columns)), NO_COLUMN)
    return None if name == NO_COLUMN and name not in columns else find_column(columns, name, "id_column")


def split_period(columns: Sequence[str], by: str) -> tuple[int, str | None]:
    """`date:month` as the column's position and the period."""
    name, colon, period = by.rpartition(":")
    known = [plain(column) for column in columns]
    if not colon or plain(by) in known or plain(name) not in known:
        return find_column(columns, name if period in PERIODS and plain(by) not in known else by, "by"), None
    if plain(period) not in PERIODS:
        raise InputError(f"{period!r} is no period. After {name}: write one of {', '.join(PERIODS)}.")
    return find_column(columns, name, "by"), plain(period)


def _grouping(title: str, labels: Sequence[str | None], values: list[str], times: list[int] | None = None) -> Grouping:
    places = {value: place for place, value in enumerate(values)}
    of = [places[label] if label else len(values) for label in labels]
    return Grouping(title, values + [_BLANK] * (not all(labels)), of, times)


def _period_of(date: str, period: str) -> tuple[str, int]:
    """The period's name, and its number in a row of such periods. A week goes by its Monday."""
    day = datetime.date.fromisoformat(f"{date}-01-01"[:10])
    if period == "week":
        return str(day - datetime.timedelta(day.weekday())), (day.toordinal() - 1) // 7
    if period == "quarter":
        return f"{day.year} Q{(day.month + 2) // 3}", 4 * day.year + (day.month - 1) // 3
    number = {"year": day.year, "month": 12 * day.year + day.month, "day": day.toordinal()}[period]
    return date[: PERIODS[period]], number


def trend(name: str, dates: list[str | None], period: str) -> Grouping:
    if vague := next((date for date in dates if date and len(date) < PERIODS[period]), None):
        raise InputError(f"{vague!r} in {name!r} doesn't say its {period}. Compare by a longer period.")
    periods = {date: _period_of(date, period) for date in set(dates) if date}
    times = dict(sorted(periods.values()))
    title = period if plain(name) in ("date", period) else f"{period} of {name}"
    return _grouping(title, [date and periods[date][0] for date in dates], list(times), list(times.values()))._replace(
        period=period
    )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\ufe0f", "").rstrip(".")


def _in_order(values: list[str]) -> list[str]:
    for names in (_MONTHS, _DAYS):
        if all(_folded(value) in names for value in values):
            return sorted(values, key=lambda value: names[_folded(value)])
    with suppress(ValueError):
        return sorted(values, key=float)
    return sorted(values, key=lambda value: re.sub(r"\d+", lambda digits: digits[0].zfill(20), value.casefold()))


def group_by(name: str, cells: Sequence[object], period: str | None, date_order: str | None) -> Grouping:
    """Values that differ only in case or spacing are one group. A column of dates is a trend even without a period."""
    if period:
        return trend(name, read_dates(cells, name, date_order), period)
    texts = [" ".join(cell_text(cell).split()) for cell in cells]
    counts = Counter(filter(None, texts))
    if counts and all(len(text) < 40 and _LIKE_A_DATE.search(text) for text in counts):
        try:
            dates = read_dates(cells, name, date_order)
        except InputError as error:
            notice(f"{name!r} is compared as text, not as a trend. {error}")
        else:
            if sum(map(bool, dates)) == counts.total():
                sizes = [len(date) for date in dates if date]
                return trend(name, dates, {4: "year", 7: "month", 10: "day"}[min(sizes)])
    spellings = defaultdict(list)
    for text, _ in counts.most_common():
        spellings[_folded(text)].append(text)
    labels = [text and spellings[_folded(text)][0] for text in texts]
    return _grouping(name, labels, _in_order([same[0] for same in spellings.values()]))


def read_ratings(name: str, cells: Sequence[object]) -> list[float | None]:
    """Numbers, as in `4`, `4,5`, `4/5`, `4 stars`, `FOUR`, `4.0 out of 5 stars` or `★★★★☆`. Yes is 1, and no 0."""
    texts = [" ".join(_folded(cell_text(cell)).split()) for cell in cells]
    ratings: dict[str, float] = {}
    scales = set()
    for text in set(texts):
        if found := _RATING.fullmatch(
            _NUMBER_WORD.sub(lambda word: str(_NUMBERS.index(word[0])), text.replace("_", " "))
        ):
            ratings[text] = float(found[1].replace(",", "."))
            scales.add(found[2])
        elif re.fullmatch("[★⭐]+☆*", text):
            ratings[text] = len(text.rstrip("☆"))
    if not ratings:  # Among numbers, a "no" is no rating.
        ratings = {text: int(text in _YES) for text in {*_YES, *_NO}.intersection(texts)}
    unread = [text for text in texts if text and text not in ratings]
    if not ratings or 2 * len(unread) > sum(map(bool, texts)):
        cause = f"{excerpt(unread[0])} in {name!r} is not a rating" if unread else f"The column {name!r} is empty"
        raise InputError(f"{cause}. Give `rating=` a column of numbers, such as 4 or 4/5.")
    if len(stated := sorted(filter(None, scales), key=int)) > 1:
        raise InputError(
            f"The ratings in {name!r} are out of both {stated[0]} and {stated[-1]}. Put them on one scale."
        )
    if unread:
        notice(f"{len(unread):,} cells in {name!r} are not ratings, and count as empty. One is {excerpt(unread[0])}.")
    return [ratings.get(text) for text in texts]
