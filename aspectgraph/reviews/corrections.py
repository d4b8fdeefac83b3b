"""The reviews in a file that `predict` wrote. Its `prediction` column is counted as it stands, and no model runs."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from aspectgraph.datasets.labels import unify_labels
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, excerpt
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.inference.predictions import Evidence, Prediction
from aspectgraph.reviews.inputs import InputFile
from aspectgraph.tables.answers import sentence_spans
from aspectgraph.tables.labelled import aspect_of, labelled_table
from aspectgraph.tables.marks import cell_text

_sentence_spans = lru_cache(4)(sentence_spans)


class AnsweredRow(NamedTuple):
    """One row of the file. `review` is the same for the rows of one review, however they have been sorted since."""

    review: object
    text: str
    status: str
    predictions: list[Prediction]


def labels_in(columns: Sequence[str]) -> list[str]:
    """The labels of the model that wrote the file, as its last run of `p_` columns names them."""
    ours = columns[columns.index("prediction") :]
    return [name.removeprefix("p_") for name in ours if name.startswith("p_")] or list(SENTIMENTS)


def _confidence(cells: dict[str, Any], label: str, labels: Sequence[str]) -> float:
    """The model's own, unless a person changed the label, or the file no longer shows whether one did."""
    try:
        shares = {name: float(cell_text(cells[f"p_{name}"]).replace(",", ".")) for name in labels}
    except (KeyError, ValueError):
        return 1.0
    return min(shares[label], 1.0) if shares[label] == max(shares.values()) else 1.0


def _prediction(text: str, aspect: Aspect, cells: dict[str, Any], labels: Sequence[str]) -> Prediction:
    if (label := unify_labels([Example(text, (aspect,))], labels)[0].aspects[0].label) not in labels:
        raise InputError(f"The prediction {excerpt(label)} is not one of {', '.join(labels)}. Correct it.")
    phrase = next((opinion.span for opinion in aspect.opinions if opinion.span), None)
    sentences, context = _sentence_spans(text), (0, len(text))
    if sentences and (place := aspect.span or phrase):
        context = sentences[max(bisect_right(sentences, (place[0], len(text))) - 1, 0)]
    start, end = aspect.span or (None, None)
    found = Prediction(text[start:end], start, end, str(label), _confidence(cells, str(label), labels), {}, [], context)
    found.group = cell_text(cells.get("group")).strip() or None
    found.opinion = phrase and Evidence(text[slice(*phrase)], *phrase, 1.0)
    return found


def answered_rows(file: InputFile, labels: Sequence[str]) -> Iterator[AnsweredRow]:
    table, columns = labelled_table(file.source, file.table)
    for row in table.rows():
        cells, text, found = dict(zip(table.columns, row.cells, strict=True)), "", []
        with file.source.row(row.place):
            if row.problem:
                raise InputError(row.problem)
            text = columns.text_of(row.cells)
            marks = [mark for mark in columns.marks_of(row.cells, text) if mark.label]
            found = [_prediction(text, aspect_of(mark, text, set()), cells, labels) for mark in marks]
        review = file.source.name, cell_text(cells.get("row")).strip() or text
        yield AnsweredRow(review, text, cell_text(cells.get("status")), found)
    file.source.report_skipped()
