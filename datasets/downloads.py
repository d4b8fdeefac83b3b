"""The public files, each pinned to a commit and a SHA-256 in `sources.tsv`."""

import csv
import shutil
from functools import cache
from pathlib import Path

from aspectgraph.download import DIFFERS, download
from aspectgraph.environment import data_root
from aspectgraph.errors import InputError, ResourceError
from aspectgraph.storage import atomic_file, sha256_of

HOST = "https://raw.githubusercontent.com"


@cache
def sources() -> dict[str, dict[str, str]]:
    with Path(__file__).with_name("sources.tsv").open(newline="") as stream:
        return {row["file"]: row for row in csv.DictReader(stream, delimiter="\t")}


def fetch(file: str, folder: Path) -> Path:
    """The checked copy of `file` in `folder`, taken from ASPECTGRAPH_DATA or downloaded if need be."""
    source, target = sources()[file], folder / Path(file).name
    is_there = target.is_file() and sha256_of(target) == source["sha256"]
    if not is_there and (root := data_root()) and (local := root / file).is_file():
        if sha256_of(local) != source["sha256"]:
            raise ResourceError(f"{local} {DIFFERS}. Restore that file, or remove it so that it is downloaded.")
        try:
            with atomic_file(target) as temporary:
                shutil.copyfile(local, temporary)
        except (OSError, InputError):  # A folder that can't be written costs nothing here.
            return local
    url = "/".join([HOST, source["repository"], source["commit"], source["path"]])
    remedy = f"save {url} as {file} in a folder, and point ASPECTGRAPH_DATA at that folder"
    return download(url, source["sha256"], target, remedy)
