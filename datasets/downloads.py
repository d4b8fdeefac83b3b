"""The public files, each pinned to a commit and a SHA-256 in `sources.tsv`."""

import csv
import shutil
import sys
from functools import cache
from pathlib import Path

from aspectgraph.environment import data_root, require_online
from aspectgraph.errors import ResourceError
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file, sha256_of

HOST = "https://raw.githubusercontent.com"
TIMEOUT = 30  # Seconds of silence.


@cache
def sources() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("sources.tsv").open(newline="") as stream:
        return {row["file"]: row for row in csv.DictReader(stream, delimiter="\t")}


def _check(path: Path, source: dict[str, str], origin: object, remedy: str) -> None:
    if sha256_of(path) != source["sha256"]:
        raise ResourceError(f"{origin} is not the published file: its SHA-256 differs. {remedy}.")


def fetch(file: str, folder: Path) -> Path:
    """The checked copy of `file` in `folder`, taken from ASPECTGRAPH_DATA or downloaded if need be."""
    source, target = sources()[file], folder / Path(file).name
    if target.is_file() and sha256_of(target) == source["sha256"]:
        return target
    if (root := data_root()) and (local := root / file).is_file():
        _check(local, source, local, "Restore that file, or remove it so that it is downloaded")
        try:
            with atomic_file(target) as temporary:
                shutil.copyfile(local, temporary)
        except OSError:  # A folder that can't be written costs nothing here.
            return local
        return target
    url = "/".join([HOST, source["repository"], source["commit"], source["path"]])
    remedy = f"save {url} as {file} in a folder, and point ASPECTGRAPH_DATA at that folder"
    require_online(f"The data file {file}", remedy)
    import pooch

    notice(f"Downloading {url}")
    with atomic_file(target) as temporary:
        try:
            pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT)(url, str(temporary), None)
        except OSError as error:
            cause = type(error).__name__
            raise ResourceError(f"The download of {file} failed ({cause}). Try again, or {remedy}.") from error
        _check(temporary, source, url, f"Try again, or {remedy}")
    return target
