"""Downloading: what is tried again, what a failure is called, and one file whose SHA-256 is known."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from aspectgraph.environment import offline, require_online
from aspectgraph.errors import ResourceError
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file, sha256_of

TIMEOUT = 30  # Seconds of silence.
DIFFERS = "is not the published file: its SHA-256 differs"
_PAUSES = (2, 8)  # Seconds before each further try.
T = TypeVar("T")


def http_status(error: BaseException | None) -> int | None:
    """The status of the server's reply that caused an error, if there was a reply."""
    if error is None:
        return None
    return getattr(getattr(error, "response", None), "status_code", None) or http_status(error.__cause__)


def is_busy(error: Exception) -> bool:
    """Whether the server asked for patience or failed, so that the same request may work later."""
    status = http_status(error) or 0
    return status == 429 or status >= 500


def retried(fetch: Callable[[], T], may_pass: Callable[[Exception], bool]) -> T:
    """The result of `fetch`, which gets up to three tries while its errors are of a kind that may pass."""
    for pause in _PAUSES:
        try:
            return fetch()
        except Exception as error:
            if not may_pass(error):
                raise
        time.sleep(pause)
    return fetch()


def _failure(error: Exception) -> str:
    """The cause and a remedy. A network error's own words are left out, since they may quote a proxy's password."""
    if status := http_status(error):
        return f"(HTTP {status}). Try again"
    return f"({getattr(error, 'strerror', None) or type(error).__name__}). Check the connection and any proxy"


def download(url: str, sha256: str, target: Path, remedy: str) -> Path:
    """`target`, which is downloaded unless it has that SHA-256. A failed download is tried again."""
    if target.is_file() and sha256_of(target) == sha256:
        return target
    require_online(f"The file {target.name}", remedy)
    from pooch import HTTPDownloader

    def fetch() -> None:
        with atomic_file(target) as temporary:
            try:
                HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)(url, str(temporary), None)
            except Exception as error:  # A malformed proxy address surfaces as one of several types.
                raise ResourceError(f"The download of {target.name} failed {_failure(error)}, or {remedy}.") from error
            if sha256_of(temporary) != sha256:
                raise ResourceError(f"{url} {DIFFERS}. Try again, or {remedy}.")

    notice(f"Downloading {url}")
    retried(fetch, lambda error: isinstance(error, ResourceError))
    return target


def hub_failure(error: Exception) -> str:
    """Why the Hub gave nothing, and what to do."""
    if offline():
        return "(ASPECTGRAPH_OFFLINE forbids a download). Unset that variable"
    if is_busy(error):
        return f"(HTTP {http_status(error)}: the Hub is busy or down). Try again later"
    if status := http_status(error):
        return f"(HTTP {status}). Check the name and that you have access"
    if isinstance(error, ValueError):
        return f"({str(error).splitlines()[0]}). Check the name"
    return f"({type(error.__cause__ or error).__name__}). Check the connection and any proxy"
