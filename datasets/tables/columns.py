"""Which column of a table holds what, and what one row asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.source import whole_number
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Span, check_span, check_text, excerpt
from aspectgraph.graphs.terms import find_term

# For each role, tiers of names: a column from an earlier tier wins, and two from one tier are ambiguous.
NAMES = {
    "text": (
        ("text", "review", "sentence", "review text", "reviewtext", "review body"),
        ("reviews", "texts", "sentences", "comment", "comments", "feedback", "content", "body", "tweet"),
    ),
    "aspect": (("aspect", "span", "aspect term", "aspectterm", "term"), ("aspects",), ("target",)),
    "label": (("label", "polarity"), ("sentiment",)),
    "start": (("start", "from"),),
    "end": (("end", "to"),),
    "ordinal": (("ordinal",),),
}
NO_COLUMN = "none"
Wanted = str | Span | None


def plain(name: Any) -> str:
    return " ".join(re.split(r"[\s_.\-]+", str(name).casefold())).strip()


def header_rank(cells: Sequence[Any], options: ReadOptions) -> tuple[int, int, bool] | None:
    """How much a row looks like the header; `None` if it names no text column."""
    names = [plain(cell) for cell in cells if cell not in (None, "") and len(str(cell)) < 500]
    tiers = ((plain(options.text_column),),) if options.text_column else NAMES["text"]
    if not any(name in tier for tier in tiers for name in names):
        return None
    known = sum(any(name in tier for tier in role for name in names) for role in NAMES.values())
    return known, len(names), any(name in tiers[0] for name in names)


def _find(role: str, columns: Sequence[str], chosen: str | None, taken: Sequence[int | None]) -> int | None:
    if chosen in columns:
        return columns.index(chosen)
    if chosen == NO_COLUMN and role != "text":
        return None
    for tier in ((plain(chosen),),) if chosen else NAMES[role]:
        found = [i for i, name in enumerate(columns) if plain(name) in tier and i not in taken]
        if len(found) > 1:
            names = " and ".join(repr(columns[i]) for i in found)
            raise InputError(f"Both {names} could hold the {role}. Choose one with --{role}-column.")
        if found:
            return found[0]
    if chosen or role == "text":
        lack = f"There is no column {chosen!r}" if chosen else "No column is called text, review or sentence"
        listed = ", ".join(excerpt(name, 30) for name in columns[:20]) or "none"
        raise InputError(f"{lack}. The columns are: {listed}. Name the right one with --{role}-column.")
    return None


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value)


def _nth_occurrence(text: str, term: str, ordinal: int) -> Span:
    # SetFit counts substrings and people count words. SetFit's reading wins where it lands on a word.
    words = find_term(text, term)
    parts = [match.span() for match in re.finditer(re.escape(term), text)]
    for found in (parts if parts[ordinal : ordinal + 1] and parts[ordinal] in words else [], words, parts):
        if 0 <= ordinal < len(found):
            return found[ordinal]
    raise InputError(f"The text has no occurrence {ordinal} of {excerpt(term)}. Count occurrences from 0.")


def check_term_at(text: str, span: Span, term: str) -> Span:
    """The span, if the term stands there. Offsets may have been counted before line breaks became CRLF."""
    span = check_span(text, span)
    breaks = [match.start() - i for i, match in enumerate(re.finditer("\r\n", text))]
    moved = (span[0] + sum(at < span[0] for at in breaks), span[1] + sum(at < span[1] for at in breaks))
    for start, end in (span, moved):
        if not term or text[start:end].casefold().split() == term.casefold().split():
            return start, end
    raise InputError(
        f"The offsets {span} hold {excerpt(text[span[0] : span[1]])}, not {excerpt(term)}. "
        "Offsets count characters from 0, and the end is exclusive."
    )


@dataclass(frozen=True)
class Columns:
    """The position of each role's column, where there is one."""

    text: int
    aspect: int | None = None
    label: int | None = None
    start: int | None = None
    end: int | None = None
    ordinal: int | None = None

    @classmethod
    def find(cls, columns: Sequence[str], options: ReadOptions, *, labelled: bool) -> "Columns":
        found: dict[str, Any] = {}
        for role in NAMES:
            if role != "label" or labelled:
                found[role] = _find(role, columns, getattr(options, f"{role}_column", None), [*found.values()])
        named = options.start_column or options.end_column
        if (found["start"] is None) != (found["end"] is None) and named not in (None, NO_COLUMN):
            raise InputError("Offsets need two columns. Name both --start-column and --end-column.")
        # Without an aspect column, "from" and "to" are as likely to be people or dates.
        stray = found["aspect"] is None and not named and not labelled
        if stray or found["start"] is None or found["end"] is None:
            found["start"] = found["end"] = None
        return cls(**found)

    @property
    def names_aspects(self) -> bool:
        return self.aspect is not None or self.start is not None

    def text_of(self, cells: Sequence[Any]) -> str:
        value = cells[self.text]
        text: Any = value if isinstance(value, list | dict | bytes) else cell_text(value)
        check_text(text)
        return text

    def aspects_of(self, cells: Sequence[Any], text: str) -> list[Wanted]:
        """The terms or spans that a row names; `None` stands for a NULL target."""
        value = None if self.aspect is None else cells[self.aspect]
        if isinstance(value, list | tuple):
            items = [value] if value and all(isinstance(item, int) for item in value) else value
            return [item if isinstance(item, str) else check_span(text, item) for item in items]
        term, start, end, ordinal = (
            "" if column is None else cell_text(cells[column]).strip()
            for column in (self.aspect, self.start, self.end, self.ordinal)
        )
        if term == "NULL":
            return [None]
        if start or end:
            span = whole_number(start, "start"), whole_number(end, "end")
            return [check_term_at(text, span, term)] if term or span != (0, 0) else []
        if term and ordinal:
            return [_nth_occurrence(text, term, whole_number(ordinal, "ordinal"))]
        return [term] if term else []
