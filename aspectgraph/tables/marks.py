"""The aspects that one row marks, in columns of their own or nested in a cell."""

import re
from bisect import bisect_left
from contextlib import suppress
from itertools import zip_longest
from typing import Any, NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Span, check_span, excerpt
from aspectgraph.tables.source import parse_json, parse_literal, whole_number
from aspectgraph.text.terms import find_term

# For each role, tiers of names: a column from an earlier tier wins, and two from one tier are ambiguous.
NAMES = {
    "text": (
        ("text", "review", "sentence", "review text", "reviewtext", "review body"),
        ("reviews", "texts", "sentences", "comment", "comments", "feedback", "content", "body", "tweet"),
        ("raw text", "full text", "reviews text", "review content", "comment text", "tweet text"),
    ),
    "aspect": (
        ("aspect", "span", "aspect term", "aspectterm", "term"),
        ("aspects", "aspect terms", "aspectterms"),
        ("target",),
    ),
    "label": (("label", "polarity"), ("sentiment",), ("labels", "polarities", "sentiments")),
    "start": (("start", "from"), ("start offset",)),
    "end": (("end", "to"), ("end offset",)),
    "ordinal": (("ordinal",),),
    "opinion": (("opinion words",),),
}
# In a nested object, such as Label Studio's, "text" is the aspect's own.
_ROLES = {name: role for role in NAMES for tier in NAMES[role] for name in tier if role != "text"} | {"text": "aspect"}
Wanted = str | Span | None
Fields = dict[str, Any]


class Mark(NamedTuple):
    """A term or span, `None` for a NULL target; its label, `None` if there is no such column; its opinion's words."""

    wanted: Wanted
    label: str | None = None
    opinion: Any = None


def plain(name: Any) -> str:
    return " ".join(re.split(r"[\s_.\-]+", str(name).casefold())).strip()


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


def is_whole_words(text: str, span: Span) -> bool:
    """Whether a span lies within the text, starts and ends with no space, and cuts no word in two."""
    start, end = span
    if not 0 <= start < end <= len(text) or text[start:end] != text[start:end].strip():
        return False
    return not any(0 < edge < len(text) and text[edge - 1 : edge + 1].isalnum() for edge in span)


def check_term_at(text: str, span: Span, term: str) -> Span:
    """The span, if the term stands there.

    Offsets may have been counted before line breaks became CRLF, or in UTF-16 units, as JavaScript counts. Without a
    term to tell by, such a reading is taken only where the plain one doesn't give whole words.
    """
    breaks = [match.start() - i for i, match in enumerate(re.finditer("\r\n", text))]
    wide = [match.start() + i for i, match in enumerate(re.finditer("[\U00010000-\U0010ffff]", text))]
    (first, last), readings = span, [span]
    for places, way in ((breaks, 1), (wide, -1)):
        readings.append((first + way * bisect_left(places, first), last + way * bisect_left(places, last)))
    for start, end in readings:
        fits = (
            text[start:end].casefold().split() == term.casefold().split()
            if term
            else is_whole_words(text, (start, end))
        )
        if fits and 0 <= start < end <= len(text):
            return start, end
    span = check_span(text, span)
    if not term:
        return span
    raise InputError(
        f"The offsets {span} hold {excerpt(text[span[0] : span[1]])}, not {excerpt(term)}. "
        "Offsets count characters from 0, and the end is exclusive."
    )


def unpacked_cell(cell: Any, text: str) -> Any:
    """The list or object that a cell spells out, as JSON or as pandas writes it; any other cell as it is."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("[", "{")) or cell in text:
        return cell
    with suppress(InputError):
        return parse_json(cell)
    return value if isinstance(value := parse_literal(cell), list | dict) else cell


def _roles(item: dict[Any, Any]) -> Fields:
    """An object's values by their role, or nothing if its keys are terms rather than fields."""
    fields = {_ROLES[plain(key)]: value for key, value in item.items() if plain(key) in _ROLES}
    if "aspect" in fields and plain(fields["aspect"]) in ("positive", "negative", "neutral") and "label" not in fields:
        return {}
    return fields if "aspect" in fields or {"start", "end"} <= fields.keys() else {}


def _items(cell: list[Any] | tuple[Any, ...] | dict[Any, Any]) -> list[Any]:
    if not isinstance(cell, dict):
        return [cell] if cell and all(isinstance(item, int) for item in cell) else list(cell)
    if not (fields := _roles(cell)):
        return [[str(term), label] for term, label in cell.items() if label is not None]
    if not all(isinstance(value, list) for value in fields.values()):
        return [cell]
    return [dict(zip(fields, values, strict=True)) for values in zip_longest(*fields.values())]


def _fields(item: Any) -> Fields:
    match item:
        case str():
            return {"aspect": item}
        case dict() if fields := _roles(item):
            return fields
        case dict() if len(item) == 1:
            return _fields([*item, *item.values()])
        case [str(term), label]:
            return {"aspect": term, "label": label}
        case [start, end, *label] if len(label) < 2 and not isinstance(start, str):
            return {"start": start, "end": end} | ({"label": label[0]} if label else {})
    raise InputError(
        f"{excerpt(item)} is not an aspect. Give a term, [start, end], [term, label], or an object with term and label."
    )


def _flat(fields: Fields, text: str) -> list[Mark]:
    term, start, end, ordinal = (cell_text(fields.get(role)).strip() for role in ("aspect", "start", "end", "ordinal"))
    wanted: Wanted = term
    if term == "NULL":
        wanted = None
    elif term == "noaspectterm":  # How InstructABSA's files say that there is none.
        return []
    elif start or end:
        span = whole_number(start, "start"), whole_number(end, "end")
        wanted = check_term_at(text, span, term) if term or span != (0, 0) else ""
    elif term and ordinal:
        wanted = _nth_occurrence(text, term, whole_number(ordinal, "ordinal"))
    label = fields.get("label")
    if isinstance(label, list) and len(label) == 1:
        label = label[0]
    if isinstance(label, list | dict):
        raise InputError(f"{excerpt(label)} is not one label. Give each aspect one.")
    written = cell_text(label).strip() if "label" in fields else None
    return [] if wanted == "" else [Mark(wanted, written, fields.get("opinion"))]


def marks_in(fields: Fields, text: str) -> list[Mark]:
    """`fields` holds a row's cells by their role. Beside a list of aspects, another list gives a value for each."""
    nest = "aspect" if fields.keys() & {"aspect", "start"} else "label"
    if not isinstance(cell := unpacked_cell(fields.get(nest), text), list | tuple | dict):
        return _flat(fields, text)
    items = _items(cell)
    if nest == "label" and not all(isinstance(item, list | tuple | dict) for item in items):
        return []
    rows: list[Fields] = [{} for _ in items]
    for role in fields.keys() - {nest}:
        values = unpacked_cell(fields[role], text)
        if not isinstance(values, list):
            values = [values] * len(items) * (role in ("label", "opinion"))
        elif len(values) != len(items):
            raise InputError(f"It has {len(items)} aspects, but {len(values)} values for the {role}. Give one each.")
        for row, value in zip(rows, values, strict=False):
            row[role] = value
    return [mark for row, item in zip(rows, items, strict=True) for mark in _flat(row | _fields(item), text)]
