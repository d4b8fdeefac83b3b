"""The reviews in a file that `predict` wrote. Its `prediction` column is counted as it stands, and no model runs."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from aspectgraph.datasets.labels import unify_labels
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, excerpt
from aspectgraph.inference.predictions import Evidence, Prediction
from aspectgraph.reviews.inputs import InputFile
from aspectgraph.tables.answers import OPINION_START, TEXT_COLUMN, sentence_spans, shares_in, text_columns_in
from aspectgraph.tables.labelled import answer_of, labelled_table
from aspectgraph.tables.marks import cell_text

_sentence_spans = lru_cache(4)(sentence_spans)
# The columns that tell one answer of a review from another.
_ANSWER = ("aspect", "start", OPINION_START, TEXT_COLUMN)


class AnsweredRow(NamedTuple):
    """One row of the file. `review` is the same for the rows of one review, however they have been sorted since."""

    review: object
    text: str
    status: str
    predictions: list[Prediction]


def _confidence(shares: dict[str, float], label: str) -> float:
    """The model's own, unless a person changed the label, or the file no longer shows whether one did."""
    return min(shares[label], 1.0) if shares and shares[label] == max(shares.values()) else 1.0


def _prediction(text: str, aspect: Aspect, cells: dict[str, Any], labels: Sequence[str]) -> Prediction:
    if (label := unify_labels([Example(text, (aspect,))], labels)[0].aspects[0].label) not in labels:
        raise InputError(f"The prediction {excerpt(label)} is not one of {', '.join(labels)}. Correct it.")
    phrase = next((opinion.span for opinion in aspect.opinions if opinion.span), None)
    sentences, context = _sentence_spans(text), (0, len(text))
    if sentences and (place := aspect.span or phrase):
        context = sentences[max(bisect_right(sentences, (place[0], len(text))) - 1, 0)]
    start, end = aspect.span or (None, None)
    confidence = _confidence(shares_in(cells, labels), str(label))
    found = Prediction(text[start:end], start, end, str(label), confidence, {}, [], context)
    found.group = cell_text(cells.get("group")).strip() or None
    found.opinion = phrase and Evidence(text[slice(*phrase)], *phrase, 1.0)
    return found


def answered_rows(file: InputFile, labels: Sequence[str]) -> Iterator[AnsweredRow]:
    table, columns = labelled_table(file.source, file.table)
    text_columns = [file.table.columns.index(name) for name in text_columns_in(file.table)] or [columns.text]
    seen: Counter[object] = Counter()
    copies: dict[object, int] = {}
    for row in table.rows():
        cells, text, found = dict(zip(table.columns, row.cells, strict=True)), "", []
        with file.source.row(row.place):
            if row.problem:
                raise InputError(row.problem)
            text = columns.text_of(row.cells)
            marks = [mark for mark in columns.marks_of(row.cells, text) if mark.label]
            found = [_prediction(text, answer_of(mark, text, cells, set()), cells, labels) for mark in marks]
        # Files that are pasted together repeat the numbers in `row`, and may repeat a short text under one number.
        # A review never has the same answer twice, so the second of a kind is another review's.
        review = file.source.name, cell_text(cells.get("row")).strip(), *(cell_text(row.cells[i]) for i in text_columns)
        aspect, *place, column = (cell_text(cells.get(name)) for name in _ANSWER)
        if aspect != "NULL" or any(place):  # Two opinions with neither an aspect nor a place may look alike.
            seen[answer := (review, aspect, *place, column)] += 1
            copies[review] = seen[answer]
        yield AnsweredRow((review, copies.get(review, 1)), text, cell_text(cells.get("status")), found)
    file.source.report_skipped()
