"""Notices and progress. Both go to standard error, so that standard output holds results alone."""

import io
import logging
import re
import sys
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


class _LogLines(io.TextIOBase):
    """Takes each redrawn bar as one notice."""

    def write(self, line: str) -> int:
        if line.strip():
            notice(line.strip())
        return len(line)


@contextmanager
def progress_bar(
    title: str, total: int | None, unit: str, *, done: int = 0, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds to a count, shown with its rate and the time left.

    A terminal gets a live bar; a log file gets a line every ten seconds.
    """
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # No thread, since workers are forked while the bar is live.

    logged = {} if sys.stderr.isatty() else {"file": _LogLines(), "mininterval": 10, "delay": 10, "ncols": 0}
    with Bar(desc=title, total=total, unit=f" {unit}", initial=done, leave=False, disable=not shown, **logged) as bar:
        yield bar.update
