"""The rows of a table as labelled examples."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, Opinion, excerpt
from aspectgraph.tables.answers import (
    LABEL,
    OPINION_START,
    TEXT_COLUMN,
    AnswerExample,
    is_answers,
    labels_in,
    our_names,
    restored,
    sentence_spans,
    shares_in,
)
from aspectgraph.tables.columns import Columns
from aspectgraph.tables.marks import Mark, cell_text, unpacked_cell
from aspectgraph.tables.readers import find_columns
from aspectgraph.tables.source import Origin, whole_number
from aspectgraph.tables.table import Table
from aspectgraph.text.terms import find_term, nearest, occurrences

_DOUBTS = {
    "repeated": "the aspect occurs more than once and the first occurrence was taken. "
    "An ordinal column, or start and end, chooses another",
    "misquoted": "the opinion_words are not in the text, and were left out. Quote them as the text has them",
}


def _phrases(cell: object, text: str) -> list[str]:
    """One phrase, a list of them, or several with semicolons, bars or commas between."""
    cell = unpacked_cell(cell, text)
    if not isinstance(cell, list):
        whole = cell_text(cell).strip()
        cell = [whole] if not whole or occurrences(text, whole) else re.split("[;|,]", whole)
    return [phrase for item in cell if (phrase := cell_text(item).strip())]


def aspect_of(mark: Mark, text: str, doubts: set[str]) -> Aspect:
    if not text.strip():
        raise InputError("Its text is empty. Fill it in.")
    if mark.label == "":
        raise InputError("Its label is empty. Fill it in.")
    spans = find_term(text, mark.wanted) if isinstance(mark.wanted, str) else [mark.wanted] if mark.wanted else []
    if mark.wanted and not spans:
        raise InputError(f"The aspect {excerpt(mark.wanted)} is not in the text. Correct it, or give offsets.")
    opinions = []
    for phrase in _phrases(mark.opinion, text):
        if phrase == "NULL":
            opinions.append(Opinion(None, mark.label))
        elif found := occurrences(text, phrase):
            span, words = nearest(spans, found)
            spans = [span] if span else []
            opinions.append(Opinion(words, mark.label))
        else:
            doubts.add("misquoted")
    if len(spans) > 1:
        doubts.add("repeated")
    return Aspect(spans[0] if spans else None, mark.label, opinions=tuple(opinions))


def answer_of(mark: Mark, text: str, cells: dict[str, Any], doubts: set[str]) -> Aspect:
    """`aspect_of` for a row that `predict` wrote, which says where its opinion stands. Older files don't."""
    aspect, start = aspect_of(mark, text, doubts), cell_text(cells.get(OPINION_START)).strip()
    if not start or not (found := occurrences(text, cell_text(mark.opinion).strip())):
        return aspect
    wanted = whole_number(start, OPINION_START)  # A spreadsheet may have changed the line breaks before it.
    return replace(aspect, opinions=(Opinion(min(found, key=lambda span: abs(span[0] - wanted)), mark.label),))


def _in_its_sentence(example: Example) -> Example:
    """An answer that names no aspect is about the sentence of its opinion, not about the whole review."""
    match example.aspects:
        case [Aspect(span=None, opinions=[Opinion(span=(start, end)) as opinion, *_]) as aspect]:
            low, high = next((s for s in sentence_spans(example.text) if s[0] <= start < end <= s[1]), (0, None))
            opinions = (opinion._replace(span=(start - low, end - low)),)
            return Example(example.text[low:high], (replace(aspect, opinions=opinions),))
    return example


def labelled_table(origin: Origin, table: Table) -> tuple[Table, Columns]:
    """A table with its columns' roles. In one that `predict` wrote, the label is `prediction`."""
    options = origin.options
    if is_answers(table):
        text = None if TEXT_COLUMN in our_names(table) else find_columns(origin, table, labelled=False).text
        table, options = restored(table, options, text)
    return table, find_columns(origin, table, labelled=True, options=options)


def examples_in(origin: Origin, table: Table) -> Iterator[Example]:
    table, columns = labelled_table(origin, table)
    places: dict[str, list[str]] = {}
    ours = is_answers(table)
    labels = labels_in(table.columns) if ours else []
    # A label that differs from the likeliest of the `p_` columns is a person's.
    shows_edits = ours and columns.label == table.columns.index(LABEL) and f"p_{labels[0]}" in table.columns
    for row in table.rows():
        doubts: set[str] = set()
        with origin.row(row.place):
            if row.problem:
                raise InputError(row.problem)
            text = columns.text_of(row.cells)
            marks = columns.marks_of(row.cells, text)
            if not marks and columns.label is not None and cell_text(row.cells[columns.label]).strip(" []{}"):
                if not text.strip():
                    raise InputError("Its text is empty. Fill it in.")
                if columns.names_aspects and "noaspectterm" not in row.cells:
                    raise InputError("It has a label but no aspect. Fill that in, or write NULL for the whole text.")
            if ours:  # There, a person strikes out an answer by emptying its prediction.
                cells = dict(zip(table.columns, row.cells, strict=True))
                kept = (answer_of(mark, text, cells, doubts) for mark in marks if mark.label)
                example = _in_its_sentence(Example(text, tuple(kept)))
                shares = shares_in(cells, labels)
                said = max(shares, key=shares.__getitem__, default=None)
                yield AnswerExample(example.text, example.aspects, model_label=said) if shows_edits else example
            else:
                yield Example(text, tuple(aspect_of(mark, text, doubts) for mark in marks))
        for doubt in doubts:
            places.setdefault(doubt, []).append(row.place)
    for doubt, found in places.items():
        origin.tell(f"in {len(found)} rows, from {found[0]} on, {_DOUBTS[doubt]}.")
