"""Notices and progress. Both go to standard error, so that standard output holds results alone."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("aspectgraph")
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text at the same length, with spaces for the control codes and direction overrides that steer a terminal.

    Line feeds and tabs stay.
    """
    return _STEERING.sub(" ", text)


def notice(message: str) -> None:
    """Tell the user something. At this level it shows even when logging has not been set up."""
    log.warning(printable(message))


@contextmanager
def progress_bar(
    title: str, total: int | None, unit: str, *, done: int = 0, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds to a count, shown with its rate and the time left.

    A terminal gets a live bar; a log file gets a line every ten seconds.
    """
    started = reported = time.monotonic()
    count = done

    def status() -> str:
        rate = (count - done) / max(time.monotonic() - started, 1e-9)
        if not total or not rate:
            return f"{count:,} {unit}, {rate:,.0f}/s"
        minutes, seconds = divmod(round((total - count) / rate), 60)
        return f"{count:,}/{total:,} {unit}, {rate:,.0f}/s, {minutes}:{seconds:02d} left"

    def advance_log(amount: int) -> None:
        nonlocal count, reported
        count += amount
        if shown and time.monotonic() - reported > 10:
            reported = time.monotonic()
            notice(f"{title}: {status()}")

    if not (shown and sys.stderr.isatty()):
        yield advance_log
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress

    # No refresh thread: workers are forked while the bar is live.
    columns = (title, BarColumn(), "{task.description}")
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=total, completed=done)

        def advance_bar(amount: int) -> None:
            nonlocal count, reported
            count += amount
            if time.monotonic() - reported > 0.1:
                reported = time.monotonic()
                bar.update(task, completed=count, description=status(), refresh=True)

        yield advance_bar
