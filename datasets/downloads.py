"""The public files, each pinned to a commit and a SHA-256 in `sources.tsv`."""

import csv
import shutil
from functools import cache
from pathlib import Path

from aspectgraph.environment import data_root, require_online
from aspectgraph.errors import ResourceError
from aspectgraph.progress import notice
from aspectgraph.storage import atomic_file, sha256_of

HOST = "https://raw.githubusercontent.com"


@cache
def sources() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("sources.tsv").open(newline="") as stream:
        return {row["file"]: row for row in csv.DictReader(stream, delimiter="\t")}


def fetch(file: str, folder: Path) -> Path:
    """The checked copy of `file` in `folder`, taken from ASPECTGRAPH_DATA or downloaded if need be."""
    source, target = sources()[file], folder / Path(file).name
    if target.is_file() and sha256_of(target) == source["sha256"]:
        return target
    url = "/".join([HOST, source["repository"], source["commit"], source["path"]])
    local = (root := data_root()) and root / file
    with atomic_file(target) as temporary:
        if local and local.is_file():
            shutil.copyfile(local, temporary)
            origin, remedy = str(local), "Restore that file, or remove it so that it is downloaded"
        else:
            remedy = f"save {url} as {file} in a folder, and point ASPECTGRAPH_DATA at that folder"
            require_online(f"The data file {file}", remedy)
            import pooch

            notice(f"Downloading {url}")
            origin, remedy = url, f"Try again, or {remedy}"
            try:
                pooch.HTTPDownloader(timeout=60)(url, str(temporary), None)
            except OSError as error:
                raise ResourceError(f"The download of {file} failed ({type(error).__name__}). {remedy}.") from error
        if sha256_of(temporary) != source["sha256"]:
            raise ResourceError(f"{origin} is not the published file: its SHA-256 differs. {remedy}.")
    return target
