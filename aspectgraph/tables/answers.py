"""A table that `predict` wrote, coming back after a person has corrected it, perhaps in a spreadsheet."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example, Span
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.tables.marks import cell_text
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import whole_number
from aspectgraph.tables.table import Row, Table
from aspectgraph.tables.writers import unguarded
from aspectgraph.text.splitter import split
from aspectgraph.text.terms import find_term

LABEL, TEXT_COLUMN, OPINION_START = "prediction", "text_column", "opinion_start"
# Where several columns held texts, each row's own is copied to a new last column of this name.
_OWN_TEXT = "text of this row"
_SPACED = re.compile(f"p (?:{'|'.join(SENTIMENTS)})|opinion start", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class AnswerExample(Example):
    """A row of a model's answers. `model_label` is what the model said, or `None` in a row that a person added."""

    model_label: str | None = None


def is_correction(example: Example, labels: Collection[str]) -> bool:
    """Whether a person gave this row another of the model's `labels` than the model did."""
    return isinstance(example, AnswerExample) and any(
        aspect.label in labels and aspect.label != example.model_label for aspect in example.aspects
    )


def our_names(table: Table) -> list[str]:
    """The columns' names, as we write them if a person has retyped ours with capitals and spaces."""
    names = table.columns if LABEL in table.columns else [name.strip().lower() for name in table.columns]
    return [name.lower().replace(" ", "_", 1) if _SPACED.fullmatch(name) else name for name in names]


def is_answers(table: Table) -> bool:
    """Whether `predict` wrote the table. A person may have deleted some of our columns."""
    names = set(our_names(table))
    return {"aspect", LABEL} <= names and len(names & {"row", "start", "confidence", "status", "evidence"}) > 1


def text_columns_in(table: Table) -> list[str]:
    """The columns of texts that a table of answers names, if it was made from several."""
    if not is_answers(table) or TEXT_COLUMN not in (names := our_names(table)):
        return []
    named = {cell_text(row.cells[names.index(TEXT_COLUMN)]) for row in table.rows()}
    return [name for name in table.columns if name in named]


def labels_in(columns: Sequence[str]) -> list[str]:
    """The labels of the model that wrote the file, as its last run of `p_` columns names them."""
    ours = columns[columns.index(LABEL) :]
    return [name.removeprefix("p_") for name in ours if name.startswith("p_")] or list(SENTIMENTS)


def shares_in(cells: dict[str, Any], labels: Sequence[str]) -> dict[str, float]:
    """The model's probability of each label, or nothing if the row's `p_` cells no longer show them all."""
    try:
        return {name: float(cell_text(cells[f"p_{name}"]).replace(",", ".")) for name in labels}
    except (KeyError, ValueError):
        return {}


def _relocated(text: str, term: str, start: Any, end: Any) -> Sequence[Any]:
    """The offsets of the term's nearest occurrence. A spreadsheet may change line breaks, and a person the term."""
    try:
        span = whole_number(start, "start"), whole_number(end, "end")
    except InputError:
        return start, end
    if not term or text[slice(*span)] == term:
        return span if term else (None, None)
    return min(find_term(text, term), key=lambda found: abs(found[0] - span[0]), default=span)


def restored(table: Table, options: ReadOptions, text: int | None) -> tuple[Table, ReadOptions]:
    """The table without our guards against formulas, and the options that read our columns in their roles.

    `text` is the position of the column of texts, unless each row names its own.
    """
    at = {name: number for number, name in enumerate(our_names(table))}

    def rows() -> Iterator[Row]:
        for row in table.rows():
            cells, problem = [unguarded(cell) for cell in row.cells], row.problem
            if text is None:
                if (own := at.get(cell_text(cells[at[TEXT_COLUMN]]))) is None:
                    problem = problem or f"Its {TEXT_COLUMN} names no column. Put back the name of its text's."
                cells.append(None if own is None else cells[own])
            if "start" in at and "end" in at:
                offsets, term = (cells[at["start"]], cells[at["end"]]), cell_text(cells[at["aspect"]]).strip()
                cells[at["start"]], cells[at["end"]] = _relocated(
                    cell_text(cells[-1 if text is None else text]), term, *offsets
                )
            yield row._replace(cells=cells, problem=problem)

    roles = {"text_column": _OWN_TEXT if text is None else our_names(table)[text]}
    roles |= {"aspect_column": options.aspect_column or "aspect", "label_column": options.label_column or LABEL}
    return Table(our_names(table) + [_OWN_TEXT] * (text is None), rows), replace(options, **roles)  # type: ignore[arg-type]


def sentence_spans(text: str) -> list[Span]:
    """The offsets of a text's sentences, as a bundled model splits them."""
    found = split([text])
    starts, ends = found.starts[found.sentence_ptr[:-1]], found.ends[found.sentence_ptr[1:] - 1]
    return list(zip(starts.tolist(), ends.tolist(), strict=True))
