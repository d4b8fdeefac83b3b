"""Which column of a table holds what, and what one row asks for."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import check_text, excerpt
from aspectgraph.tables.marks import (
    NAMES,
    Mark,
    Wanted,
    cell_text,
    check_term_at,
    is_whole_words,
    marks_in,
    plain,
)
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import whole_number
from aspectgraph.text.terms import find_term

NO_COLUMN = "none"
_MONTH = r"(?:\d\d?[ -])?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?[ -]"
_FIGURE = re.compile(rf"(?:[-+−$€£]|{_MONTH})?\d[\d .,:/+-]{{0,30}}+(T[\d:.+-]+)?(%|Z|UTC|[AP]M)?")
TEXT_LIKE = re.compile("review|comment|feedback|text|message|sentence|tweet|verbatim", re.IGNORECASE)


def has_role(name: str, role: str) -> bool:
    return any(plain(name) in tier for tier in NAMES[role])


def _find(role: str, columns: Sequence[str], chosen: str | None, taken: Collection[int | None]) -> int | None:
    if chosen in columns:
        return columns.index(chosen)
    if chosen == NO_COLUMN and role != "text":
        return None
    for tier in ((plain(chosen),),) if chosen else NAMES[role]:
        found = [i for i, name in enumerate(columns) if plain(name) in tier and i not in taken]
        if len(found) > 1:
            names = " and ".join(repr(columns[i]) for i in found)
            remedy = f"Choose one with `{role}_column=`" if hasattr(ReadOptions, f"{role}_column") else "Rename one"
            raise InputError(f"Both {names} could hold the {role}. {remedy}.")
        if found:
            return found[0]
    if chosen:
        raise InputError(f"There is no column {chosen!r}. {_listed(columns)} Name the right one with `{role}_column=`.")
    return None


def _listed(columns: Sequence[str]) -> str:
    names = [excerpt(name, 30) for name in columns[:20]] + ["…"] * (len(columns) > 20)
    return f"The columns are: {', '.join(names) or 'none'}."


def is_figure(cell: object) -> bool:
    """Whether a cell is a number, a date or a time, rather than words."""
    return bool(_FIGURE.fullmatch(cell.strip())) if isinstance(cell, str) else cell is not None and cell == cell


def is_prose(cells: Sequence[Any]) -> bool:
    return 2 * sum(isinstance(c, str) and len(c.split(None, 2)) > 2 and not is_figure(c) for c in cells) > len(cells)


def _is_code(cells: Sequence[Any]) -> bool:
    """Whether a column holds figures, or a few single words such as yes and no."""
    words = {str(cell).strip() for cell in cells if not is_figure(cell)}
    return bool(cells) and len(words) < min(len(cells), 7) and all(re.fullmatch("[!-~]+", word) for word in words)


def _find_text(columns: Sequence[str], sample: Sequence[Sequence[Any]], empty: Collection[int]) -> int:
    """By its name, unless it holds codes or is `empty` while another column holds sentences."""
    filled = [[cell for cell in column if cell_text(cell).strip()] for column in zip(*sample, strict=False)]
    prose = [i for i, cells in enumerate(filled) if is_prose(cells)]
    codes = [i for i, cells in enumerate(filled) if prose and (_is_code(cells) or i in empty)]
    if (found := _find("text", columns, None, codes)) is not None:
        return found
    inner = [name.rpartition(".")[2] for name in columns]  # Nested JSON gives names such as "node.body".
    if (found := _find("text", inner, None, codes)) is not None:
        return found
    if len(prose) == 1 and TEXT_LIKE.search(columns[prose[0]]) and len(columns[prose[0]].split()) <= 3:
        return prose[0]
    hint = f" Sentences are in {' and '.join(repr(columns[i]) for i in prose[:8])}." if prose else ""
    raise InputError(
        f"No column that holds texts is called text, review or sentence. {_listed(columns)}{hint} "
        "Name the right one with `text_column=`."
    )


def _are_offsets(sample: Sequence[Sequence[Any]], text: int, start: int, end: int) -> bool:
    """Whether two columns mark whole words of the texts, in four of five rows that fill them."""
    rows, fitting = [cells for cells in sample if cell_text(cells[start]).strip()], 0
    for cells in rows:
        with suppress(InputError):
            span = whole_number(cells[start], "start"), whole_number(cells[end], "end")
            fitting += is_whole_words(words := cell_text(cells[text]), check_term_at(words, span, ""))
    return 0 < 4 * len(rows) <= 5 * fitting


def _are_terms(sample: Sequence[Sequence[Any]], text: int, aspect: int) -> bool:
    """Whether a column quotes the texts, or nests its values, in half the rows that fill both."""
    pairs = [(cell_text(cells[aspect]).strip(), cell_text(cells[text])) for cells in sample]
    fitting = [
        term == "NULL" or term[0] in "[{" or bool(find_term(words, term)) for term, words in pairs if term and words
    ]
    return 0 < len(fitting) <= 2 * sum(fitting)


@dataclass(frozen=True)
class Columns:
    """The position of each role's column, where there is one.

    Attributes:
        verdict: The label that the heading of the texts gives to bare items, as "Cons" does.
    """

    text: int
    aspect: int | None = None
    label: int | None = None
    start: int | None = None
    end: int | None = None
    ordinal: int | None = None
    opinion: int | None = None
    verdict: str | None = None

    @classmethod
    def find(
        cls,
        columns: Sequence[str],
        options: ReadOptions,
        *,
        labelled: bool,
        sample: Sequence[Sequence[Any]] = (),
        empty: Collection[int] = (),
    ) -> "Columns":
        """`sample` holds the cells of the first rows, and `empty` the columns that are empty in every row."""
        found: dict[str, Any] = {} if options.text_column else {"text": _find_text(columns, sample, empty)}
        for role in NAMES:
            if role not in found and (labelled or role not in ("label", "opinion")):
                found[role] = _find(role, columns, getattr(options, f"{role}_column", None), found.values())
        named = options.start_column or options.end_column
        if (found["start"] is None) != (found["end"] is None) and named not in (None, NO_COLUMN):
            raise InputError("Offsets need two columns. Name both `start_column=` and `end_column=`.")
        # A survey's "term" may be a semester, and its "target" a sales figure. Their values tell.
        if (aspect := found["aspect"]) is not None and not labelled and not options.aspect_column:
            is_meant = "aspect" in plain(columns[aspect]) or _are_terms(sample, found["text"], aspect)
            found["aspect"] = aspect if is_meant else None
        # Without an aspect column, "from" and "to" may be people, dates or hours. Their values tell.
        unsure, offsets = found["aspect"] is None and not named and not labelled, (found["start"], found["end"])
        if None in offsets or (unsure and not _are_offsets(sample, found["text"], *offsets)):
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

    def marks_of(self, cells: Sequence[Any], text: str) -> list[Mark]:
        """The aspects that a row names, each with its label and its opinion's words."""
        return marks_in(
            {role: cells[i] for role in NAMES if role != "text" and (i := getattr(self, role)) is not None}, text
        )

    def aspects_of(self, cells: Sequence[Any], text: str) -> list[Wanted]:
        """The terms or spans that a row names; `None` stands for a NULL target."""
        return [mark.wanted for mark in self.marks_of(cells, text)]
