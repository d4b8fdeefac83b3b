"""The answers of an unfinished `predict`, so that a killed job can go on.

The first line identifies the job. Each later one holds the answers of one chunk of rows. Chunks begin at
the same rows on every run, so a resumed job computes exactly what an unbroken one does.
"""

import json
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.progress import notice
from aspectgraph.reviews.rows import Answer
from aspectgraph.storage import atomic_file, copy_permissions

_VERSION = 5


def line_of(chunk: list[list[Answer]]) -> bytes:
    """A chunk's answers as a journal stores them."""
    return json.dumps(chunk, separators=(",", ":")).encode() + b"\n"


class Journal:
    def __init__(self, out: Path) -> None:
        self.out, self.path = out, out.with_name(out.name + ".partial")

    def _entries(self) -> Generator[tuple[Any, int], None, None]:
        """Each whole line's value and the offset after it, up to the first torn one."""
        if not self.path.is_file():
            return
        with self.path.open("rb") as stream:
            for line in stream:
                try:
                    value = json.loads(line)
                except ValueError:
                    return
                if line.endswith(b"\n"):
                    yield value, stream.tell()

    def start(self, identity: dict[str, Any], *, resume: bool) -> int:
        """Open the journal for this job, and return how many rows it already answers."""
        identity = json.loads(json.dumps(identity | {"version": _VERSION}))
        earlier: Any
        with closing(self._entries()) as entries:  # Windows won't cut or replace a file that is open.
            (earlier, end), done = next(entries, (None, 0)), 0
            for chunk, after in entries if earlier == identity else ():
                done, end = done + len(chunk), after
        is_ours = isinstance(earlier, dict) and {"input", "version"} <= earlier.keys()
        if self.path.exists() and not is_ours:
            raise InputError(
                f"{self.path} is not an unfinished job of ours, and would be lost. Move it, or change `out=`."
            )
        if earlier == identity:
            os.truncate(self.path, end)
            notice(f"Going on from row {done:,}, where an earlier run stopped")
            return done
        if resume and is_ours and earlier["version"] == _VERSION:
            changed = next(key for key in earlier | identity if earlier.get(key) != identity.get(key))
            raise InputError(
                f"The {changed} changed since {self.path} was begun, so that run can't go on. "
                "Restore it, or leave out `resume=True` to start again."
            )
        if resume:
            notice("There is no run to resume, so this one starts at the first row")
        with atomic_file(self.path) as temporary:
            temporary.write_text(json.dumps(identity) + "\n")
        copy_permissions(self.out, self.path)  # It quotes the texts, as the output does.
        return 0

    def append(self, line: bytes) -> None:
        with self.path.open("ab") as stream:
            stream.write(line)

    def chunks(self) -> Iterator[list[list[Answer]]]:
        for chunk, _ in islice(self._entries(), 1, None):
            yield [[Answer(*answer) for answer in answers] for answers in chunk]
