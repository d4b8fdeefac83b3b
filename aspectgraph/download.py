"""Downloading one file whose SHA-256 is known."""

import sys
from pathlib import Path

from aspectgraph.environment import require_online
from aspectgraph.errors import ResourceError
from aspectgraph.progress import notice
from aspectgraph.storage import sha256_of

TIMEOUT = 30  # Seconds of silence.
DIFFERS = "is not the published file: its SHA-256 differs"
_RETRIES = 2


def download(url: str, sha256: str, target: Path, remedy: str) -> Path:
    """`target`, which is downloaded unless it has that SHA-256. A dropped connection is tried again."""
    if target.is_file() and sha256_of(target) == sha256:
        return target
    require_online(f"The file {target.name}", remedy)
    import pooch

    notice(f"Downloading {url}")
    pooch.get_logger().setLevel("ERROR")
    # pooch writes to a temporary file, and moves that into place only once it has the right hash.
    files = pooch.Pooch(target.parent, "", {target.name: sha256}, {target.name: url}, retry_if_failed=_RETRIES)
    try:
        files.fetch(target.name, downloader=pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT))
    except ValueError as error:
        raise ResourceError(f"{url} {DIFFERS}. Try again, or {remedy}.") from error
    except OSError as error:
        cause = type(error).__name__
        raise ResourceError(f"The download of {target.name} failed ({cause}). Try again, or {remedy}.") from error
    return target
