"""What a user can say about a file when its content doesn't settle it."""

from dataclasses import dataclass, fields
from typing import Any

from aspectgraph.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a keyword in Python and, with hyphens, a flag on the command line."""

    text_column: str | None = None
    aspect_column: str | None = None
    label_column: str | None = None
    start_column: str | None = None
    end_column: str | None = None
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    skip_bad_rows: bool = False

    @classmethod
    def of(cls, options: dict[str, Any]) -> "ReadOptions":
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in options if name not in known]:
            raise InputError(f"There is no option {unknown[0]!r}. A file takes: {', '.join(known)}.")
        return cls(**options)
