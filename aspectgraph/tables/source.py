"""A user's file as text, read within limits."""

import ast
import codecs
import io
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path, PurePath
from typing import IO, Any, TypeVar

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import MAX_TEXT, excerpt
from aspectgraph.progress import notice
from aspectgraph.tables.archives import DAMAGE, HELD, STREAMED, check_expansion, data_suffix, members, unpacked
from aspectgraph.tables.options import ReadOptions

MAX_LINE = 16_000_000
MAX_NESTING = 100
_BLOCK = 1 << 16
# A line costs far more to read than its bytes, so in the limit on expansion it counts as this many more.
_BYTES_PER_LINE = 100
# Western text has few accented letters in a row. Four stray bytes in one run beyond ASCII are another script.
_OTHER_SCRIPT = re.compile("(?:[\udc80-\udcff][\x80-\ud7ff]*){3}[\udcc0-\udcff]")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
Record = TypeVar("Record")
T = TypeVar("T")


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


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
        self.place = ""  # That of the row that was read last.
        self.skipped: list[str] = []
        self._told: set[str] = set()

    def tell(self, message: str) -> None:
        """A notice, given once however often the data is read."""
        if message not in self._told:
            self._told.add(message)
            notice(f"{self.name}: {message}")

    def error(self, message: str, place: str | None = None) -> InputError:
        return InputError(f"{self.name}, {place}: {message}" if place else f"{self.name}: {message}")

    @contextmanager
    def row(self, place: str) -> Iterator[None]:
        """Name the place of a mistake made inside the block, or skip it if the user asked for that."""
        self.place = place
        try:
            yield
        except InputError as error:
            if not self.options.skip_bad_rows:
                raise self.error(f"{error} To leave such rows out, pass `skip_bad_rows=True`.", place) from None
            self.skipped.append(f"{place}: {error}")

    def each(self, records: Iterable[tuple[str, Record]], read: Callable[[Record], T]) -> Iterator[T]:
        """What `read` makes of each record, which comes with its place."""
        for place, record in records:
            with self.row(place):
                yield read(record)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the file's name before an error that is raised inside the block."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None
        except DAMAGE as error:
            if cause := getattr(error, "strerror", None):
                raise InputError(f"{self.name} can't be read ({cause}). Give the path of a file.") from error
            raise self.error(f"It is damaged or cut short ({error}). Download or export it again.") from error

    def report_skipped(self) -> None:
        if self.skipped:
            self.tell(f"skipped {len(self.skipped)} bad rows. The first is {self.skipped[0]}")


class Source(Origin):
    """A file, unpacked if it is compressed. `member` chooses among the files of a zip archive."""

    def __init__(self, path: Path, options: ReadOptions, name: str | None = None, member: str | None = None) -> None:
        super().__init__(name or str(path), options)
        self.path = path
        with self.blamed():
            if len(inside := [member] if member else members(path)) > 1:
                raise InputError(
                    f"It holds {len(inside)} files, {excerpt(', '.join(inside))}. Unpack it, and give one."
                )
            self.member = inside[0] if inside else None
            self.suffix = data_suffix(PurePath(self.member or path))
            self.stored = self.size = path.stat().st_size
            with unpacked(path, self.member) as stream:
                self.first_bytes = stream.read(_BLOCK)
                self._packed = not isinstance(stream, io.BufferedReader)
                if self._packed:
                    self.size, lines = len(self.first_bytes), 0
                    while block := stream.read(16 * _BLOCK):
                        self.size, lines = self.size + len(block), lines + max(block.count(b"\n"), block.count(b"\r"))
                        check_expansion(self.size + _BYTES_PER_LINE * lines, self.stored)

    def check_expansion(self, size: int, allowed: int = STREAMED) -> None:
        with self.blamed():
            check_expansion(size, self.stored, allowed)

    def binary(self) -> IO[bytes]:
        """The bytes, for a reader that jumps about in them."""
        if not self._packed:
            return self.path.open("rb")
        self.check_expansion(self.size, HELD)
        with unpacked(self.path, self.member) as stream:
            return io.BytesIO(stream.read())

    @cached_property
    def encoding(self) -> str:
        """The one that is named, or else UTF-8, UTF-16 or UTF-32, as the first bytes show."""
        if self.options.encoding:
            try:
                "".encode(self.options.encoding)
            except (LookupError, ValueError):
                raise InputError(f"There is no encoding {self.options.encoding!r}. Try utf-8 or cp1252.") from None
            return self.options.encoding
        if (name := json.detect_encoding(self.first_bytes)).startswith("utf-8"):
            self._check_stray_bytes()
        return name

    def _check_stray_bytes(self) -> None:
        """Each byte that is not UTF-8 will be read as Windows-1252. Say so, or refuse a text in another script."""
        with unpacked(self.path, self.member) as stream:
            for block in codecs.iterdecode(iter(partial(stream.read, _BLOCK), b""), "utf-8", "surrogateescape"):
                if not block.isascii() and _STRAY_BYTE.search(block):
                    if _OTHER_SCRIPT.search(block):
                        raise self.error(
                            "This is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with `encoding=`."
                        )
                    self.tell("what is not UTF-8 there is read as cp1252. If its accents look wrong, pass `encoding=`.")

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        errors = "windows-1252" if self.encoding.startswith("utf-8") and not self.options.encoding else "strict"
        try:
            with (
                unpacked(self.path, self.member) as stream,
                io.TextIOWrapper(stream, self.encoding, errors, newline="") as text,
            ):
                yield text
        except UnicodeError as error:
            near = ""
            if isinstance(error, UnicodeDecodeError):
                near = f", as at {error.object[max(error.start - 30, 0) : error.end + 10]!r}"
            raise self.error(
                f"It is not {self.encoding} throughout{near}. Mend it there, or name another with `encoding=`."
            ) from error

    def head(self) -> str:
        with self._open() as stream:
            return stream.read(_BLOCK).lstrip("\ufeff")

    def text(self) -> str:
        self.check_expansion(self.size, HELD)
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

    def paragraphs(self) -> Iterator[tuple[str, str]]:
        """Each run of lines that are not blank, and the place of its first."""
        for filled, group in groupby(self.lines(), key=lambda entry: bool(entry[1].strip())):
            if filled:
                numbers, lines = zip(*group, strict=True)
                yield f"line {numbers[0]}", "\n".join(line.strip("\r\n") for line in lines)

    @cached_property
    def json(self) -> Any:
        text = self.text()
        with self.blamed():
            return parse_json(text)


def parse_literal(text: str) -> Any:
    """A list or a dict as Python prints it, or `None`."""
    if len(text) > MAX_TEXT:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def whole_number(value: Any, name: str) -> int:
    """An offset as files hold it: 4, 4.0 or "4"."""
    try:
        if not isinstance(value, bool) and (number := float(str(value).replace(",", "."))).is_integer():
            return int(number)
    except ValueError:
        pass
    raise InputError(f"The {name} is {excerpt(value)}, which is not a whole number. Correct it.")
