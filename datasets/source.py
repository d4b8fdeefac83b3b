"""A user's file as text, read within limits."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from aspectgraph.datasets.options import ReadOptions
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import excerpt
from aspectgraph.progress import notice

MAX_LINE = 16_000_000
MAX_NESTING = 100
_BLOCK = 1 << 16
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [x for part in inner if not isinstance(part, str) for x in part if isinstance(x, list | dict)]
        if not level:
            return
    raise RecursionError


def parse_json(text: str) -> Any:
    try:
        value = json.loads(text, strict=False)
        if isinstance(value, list | dict):
            check_nesting(value)
    except RecursionError:
        raise InputError(f"It is nested more than {MAX_NESTING} levels deep. Flatten it.") from None
    except ValueError as error:
        raise InputError(f"It is not valid JSON ({error}). Mend it there, or export it again.") from error
    return value


class Origin:
    """The name by which messages call some data, and the user's options for it."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name, self.options = name, options
        self.skipped: list[str] = []

    def error(self, message: str, place: str | None = None) -> InputError:
        return InputError(f"{self.name}, {place}: {message}" if place else f"{self.name}: {message}")

    @contextmanager
    def row(self, place: str) -> Iterator[None]:
        """Name the place of a mistake made inside the block, or skip it if the user asked for that."""
        try:
            yield
        except InputError as error:
            if not self.options.skip_bad_rows:
                raise self.error(f"{error} To leave such rows out, pass --skip-bad-rows.", place) from None
            self.skipped.append(f"{place}: {error}")

    def report_skipped(self) -> None:
        if self.skipped:
            notice(f"{self.name}: skipped {len(self.skipped)} bad rows. The first is {self.skipped[0]}")


class Source(Origin):
    """A file, the name by which messages call it, and the user's options for it."""

    def __init__(self, path: Path, options: ReadOptions, name: str | None = None) -> None:
        super().__init__(name or str(path), options)
        self.path = path
        try:
            with path.open("rb") as stream:
                self.first_bytes = stream.read(_BLOCK)
        except OSError as error:
            raise InputError(f"{self.name} can't be read ({error.strerror}). Give the path of a file.") from error

    @property
    def _is_wide(self) -> bool:
        """UTF-16 has a BOM or a NUL in about every second byte. Exports in other encodings may hold a stray one."""
        start = self.first_bytes[:1024]
        return start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 5 * start.count(0) > len(start)

    def _telling_bytes(self) -> bytes | None:
        """The first block that is not plain UTF-8. It may lie deep in a file that starts with ASCII."""
        if self._is_wide:
            return self.first_bytes
        decoder = codecs.getincrementaldecoder("utf-8")()
        with self.path.open("rb") as stream:
            block = b""
            try:
                while block := stream.read(_BLOCK):
                    decoder.decode(block)
                decoder.decode(b"", final=True)
            except UnicodeDecodeError:
                return block or self.first_bytes
        return None

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            try:
                "".encode(self.options.encoding)
            except (LookupError, ValueError):
                raise InputError(f"There is no encoding {self.options.encoding!r}. Try utf-8 or cp1252.") from None
            return self.options.encoding
        if (sample := self._telling_bytes()) is None:
            return "utf-8"
        from charset_normalizer import from_bytes

        # The sample may end within a surrogate pair, hence the second try.
        for part in (sample, sample[:-2]):
            candidates = _ENCODINGS[1:-1] if self._is_wide else _ENCODINGS[-1:]
            if best := from_bytes(part, cp_isolation=candidates, threshold=1.0, enable_fallback=False).best():
                return best.encoding
        raise self.error("This is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as stream:
                yield stream
        except UnicodeError as error:
            raise self.error(f"It is not {self.encoding} throughout. Name its encoding with --encoding.") from error

    def head(self) -> str:
        with self._open() as stream:
            return stream.read(_BLOCK).lstrip("\ufeff")

    def text(self) -> str:
        with self._open() as stream:
            return stream.read().lstrip("\ufeff")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line, with its ending, and its number."""
        with self._open() as stream:
            for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), 1):
                if len(line) > MAX_LINE:
                    raise self.error(f"It is over {MAX_LINE:,} characters long. Split it.", f"line {number}")
                yield number, line.lstrip("\ufeff") if number == 1 else line

    def filled_lines(self) -> Iterator[tuple[str, str]]:
        """Each line that is not blank, without its ending, and its place."""
        return ((f"line {number}", line.rstrip("\r\n")) for number, line in self.lines() if line.strip())

    @cached_property
    def json(self) -> Any:
        text = self.text()
        try:
            return parse_json(text)
        except InputError as error:
            raise self.error(str(error)) from None


def whole_number(value: Any, name: str) -> int:
    """An offset as files hold it: 4, 4.0 or "4"."""
    try:
        if not isinstance(value, bool) and (number := float(str(value).replace(",", "."))).is_integer():
            return int(number)
    except ValueError:
        pass
    raise InputError(f"The {name} is {excerpt(value)}, which is not a whole number. Correct it.")
