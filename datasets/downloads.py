"""The public files, each pinned to a commit and a SHA-256 in `sources.tsv`."""

import csv
import shutil
import sys
from functools import cache
from pathlib import Path

from aspectgraph.environment import data_root, require_online
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file, sha256_of

HOST = "https://raw.githubusercontent.com"
TIMEOUT = 30  # Seconds of silence.
_RETRIES = 2
_DIFFERS = "is not the published file: its SHA-256 differs"


@cache
def sources() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("sources.tsv").open(newline="") as stream:
        return {row["file"]: row for row in csv.DictReader(stream, delimiter="\t")}


def download(url: str, sha256: str, target: Path, remedy: str) -> Path:
    """`target`, which is downloaded unless it has that SHA-256. A dropped connection is tried again."""
    if target.is_file() and sha256_of(target) == sha256:
        return target
    require_online(f"The data file {target.name}", remedy)
    import pooch

    notice(f"Downloading {url}")
    pooch.get_logger().setLevel("ERROR")
    # pooch writes to a temporary file, and moves that into place only once it has the right hash.
    files = pooch.Pooch(target.parent, "", {target.name: sha256}, {target.name: url}, retry_if_failed=_RETRIES)
    try:
        files.fetch(target.name, downloader=pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT))
    except ValueError as error:
        raise ResourceError(f"{url} {_DIFFERS}. Try again, or {remedy}.") from error
    except OSError as error:
        cause = type(error).__name__
        raise ResourceError(f"The download of {target.name} failed ({cause}). Try again, or {remedy}.") from error
    return target


def fetch(file: str, folder: Path) -> Path:
    """The checked copy of `file` in `folder`, taken from ASPECTGRAPH_DATA or downloaded if need be."""
    source, target = sources()[file], folder / Path(file).name
    is_there = target.is_file() and sha256_of(target) == source["sha256"]
    if not is_there and (root := data_root()) and (local := root / file).is_file():
        if sha256_of(local) != source["sha256"]:
            raise ResourceError(f"{local} {_DIFFERS}. Restore that file, or remove it so that it is downloaded.")
        try:
            with atomic_file(target) as temporary:
                shutil.copyfile(local, temporary)
        except (OSError, InputError):  # A folder that can't be written costs nothing here.
            return local
    url = "/".join([HOST, source["repository"], source["commit"], source["path"]])
    remedy = f"save {url} as {file} in a folder, and point ASPECTGRAPH_DATA at that folder"
    return download(url, source["sha256"], target, remedy)
