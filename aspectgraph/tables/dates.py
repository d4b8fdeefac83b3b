"""A column of dates, as people and APIs write them."""

import datetime
import re
from collections.abc import Iterable
from functools import cache

from dateutil import parser

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import excerpt
from aspectgraph.progress import notice
from aspectgraph.tables.columns import cell_text

ORDERS = ("dmy", "mdy", "ymd")
_WORDS, _DEFAULTS = parser.parserinfo(), (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 2))
_TIME = re.compile(r"t?(?<!\d)\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\b\.?)?\s*(z|utc|gmt)?\s*([-+]\d\d?:?(\d\d)?)?")
_HOUR = re.compile(r"\b\d\d?(\.\d\d)?\s*[ap]m\b|(?<=\d{8})t\d{4,6}z?")
_NUMERIC = re.compile(
    r"(?:[a-z]{3,9},? )?(\d{1,4})(\s?[-/.年月]\s?| )(\d\d?|\d{4})(?:\D{1,2}(\d{1,4}))?(?:\W[^\d]*|日|月)?"
)
_PLACEHOLDERS = {"", "-", "n/a", "na", "nan", "nat", "none", "null", "0"}
_EXCEL_DAY_ZERO = datetime.date(1899, 12, 30)
_UNIX_DAY_ZERO = datetime.date(1970, 1, 1)


def _iso(year: str, month: int | str, day: str | None) -> str | None:
    """`None` if there is no such day. A year of two digits lies between 1969 and 2068, as in POSIX."""
    if len(year) not in (2, 4):
        return None
    number = int(year) if len(year) == 4 else (int(year) + 31) % 100 + 1969
    try:
        return datetime.date(number, int(month), int(day or 1)).isoformat()[: 10 if day else 7]
    except ValueError:
        return None


def _counted(text: str) -> str | None:
    """A bare number: a year, 202403, 20240305, Excel's days, or Unix time in seconds down to nanoseconds (UTC)."""
    digits = str(number := int(float(text)))
    if len(digits) in (4, 6, 8, 14) and digits.startswith(("19", "20")):
        return digits if len(digits) == 4 else _iso(digits[:4], digits[4:6], digits[6:8] or None)
    if 20_000 <= number < 80_000:
        return (_EXCEL_DAY_ZERO + datetime.timedelta(number)).isoformat()
    for seconds in (number // 1000**power for power in range(4)):
        if 3 * 10**8 <= seconds < 4 * 10**9:
            return (_UNIX_DAY_ZERO + datetime.timedelta(seconds=seconds)).isoformat()
    return None


def _named(text: str) -> str | None:
    """A date with an English month. What dateutil takes from its default is not in the text, so it gets two."""
    try:
        a, b = (parser.parse(text, default=default, fuzzy=True, dayfirst=True, ignoretz=True) for default in _DEFAULTS)
    except (ValueError, OverflowError):
        return None
    return a.date().isoformat()[: 10 if a.day == b.day else 7] if (a.year, a.month) == (b.year, b.month) else None


def _readings(text: str) -> dict[str, str]:
    """The date under each order of day, month and year that gives one. Only a date in figures can have two."""
    if found := re.fullmatch(r"(?:/date\()?(\d{1,19}(?:\.\d+)?(?:e\+?[01]?\d)?)(?:(?:[-+]\d{4})?\)/)?", text):
        date = _counted(found[1])
    elif any(map(_WORDS.month, re.findall(r"[^\W\d]+", text))):
        date = _named(text)
    elif not (found := _NUMERIC.fullmatch(text)):
        date = None
    else:
        a, _, b, c = found.groups()
        if len(a) == 4:
            date = _iso(a, b, c)
        elif c is None:
            date = _iso(b, a, None) if len(b) == 4 else None
        else:
            dates = {"dmy": _iso(c, b, a), "mdy": _iso(c, a, b), "ymd": _iso(a, b, c)}
            return {order: date for order, date in dates.items() if date}
    return dict.fromkeys(ORDERS, date) if date else {}


def _order(readings: dict[str, dict[str, str]], name: str) -> str:
    """The one order that suits the whole column. Year first is never assumed for years of two digits."""
    only = {order: text for text, dates in readings.items() for order in ORDERS[:2] if set(dates) - {"ymd"} == {order}}
    if len(only) == 1:
        return next(iter(only))
    remedy = 'Pass `date_order="dmy"` or `date_order="mdy"`'
    if only:
        raise InputError(
            f"In {name!r}, {excerpt(only['dmy'])} has the day first, but {excerpt(only['mdy'])} has the month first. "
            f"Write them one way, as 2026-01-31. {remedy} to leave out the others."
        )
    # Nobody writes the month first with stops, as in 05.03.2024.
    for text, dates in readings.items():
        if dates.get("dmy") != dates.get("mdy") and not re.search(r"\d\. ?\d+\. ?\d", text):
            raise InputError(
                f"The dates in {name!r} are ambiguous: {excerpt(text)} may have the day or the month first. {remedy}."
            )
    return "dmy"


def read_dates(cells: Iterable[object], name: str, date_order: str | None = None) -> list[str | None]:
    """Each cell of the column `name` as `2026-01-31`, or `2026-01` or `2026` if it says no more.

    A time and its zone are ignored, so the day is the writer's own. An empty cell gives `None`, and so, with a notice,
    does one that is no date.

    Raises:
        InputError: If most cells are not dates, or if day and month can't be told apart and `date_order` is not given.
    """
    if date_order not in (None, *ORDERS):
        raise InputError(f"{date_order!r} is no order of a date. Give `date_order=` one of: {', '.join(ORDERS)}.")
    shared = cache(str)  # Equal days share one string, so a long column costs a pointer a row.
    texts = [shared(_without_time(cell)) for cell in cells]
    readings = {text: _readings(text) for text in dict.fromkeys(texts) if text not in _PLACEHOLDERS}
    order = date_order or _order(readings, name)
    unread = [text for text in texts if text in readings and order not in readings[text]]
    if 2 * len(unread) > sum(text in readings for text in texts):
        raise InputError(f"{excerpt(unread[0])} in {name!r} is not a date. Write dates as 2026-01-31.")
    if unread:
        notice(f"{len(unread):,} cells in {name!r} are not dates, and count as empty. One is {excerpt(unread[0])}.")
    return [readings.get(text, {}).get(order) for text in texts]


def _without_time(cell: object) -> str:
    if isinstance(cell, dict) and len(cell) == 1:  # MongoDB's {"$date": ...}
        return _without_time(*cell.values())
    text = " ".join(cell_text(cell)[:200].lower().split()).lstrip("'")
    # Amazon's review dumps write "03 5, 2024", always with the month first.
    text = re.sub(r"^(\d\d) (\d\d?), (\d{4})$", r"\3-\1-\2", text)
    return _HOUR.sub("", _TIME.sub("", text)).strip(" ,") or text
