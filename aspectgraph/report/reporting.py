"""`aspectgraph report`: from a table of reviews to the page."""

import datetime
import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from aspectgraph.datasets.tables.columns import cell_text, plain
from aspectgraph.errors import InputError
from aspectgraph.inference.judging import Result
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import Request
from aspectgraph.inference.rows import Tally, status_of
from aspectgraph.jobs.inputs import Input
from aspectgraph.jobs.predicting import Engine
from aspectgraph.progress import progress_bar
from aspectgraph.report.page import Mention, Report
from aspectgraph.storage import atomic_file, check_output

# A word is marked if it has at least this share of the heaviest one's weight.
_MARKED = 0.5
_PERIODS = {"year": 4, "month": 7, "day": 10}


def _mention(request: Request, found: Prediction) -> Mention:
    left, right = found.context
    name = lemma = found.group or " ".join(found.aspect.lower().split())
    marks = [left, left]
    if found.start is None or found.end is None:
        name = lemma = "(the review as a whole)"
    else:
        marks = [max(found.start, left), found.end]
        if not found.group and request.parse and request.parse.lemmas:
            first, last = request.parse.cover((found.start, found.end))
            if (request.parse.starts[first], request.parse.ends[last - 1]) == (found.start, found.end):
                lemma = " ".join(request.parse.lemmas[first:last]).lower()
    words = [word for word in found.evidence if any(map(str.isalnum, word.text))]
    marks += [n for word in words if word.weight >= _MARKED * words[0].weight for n in (word.start, word.end)]
    return Mention(name, lemma, found.label, found.confidence, request.text[left:right], [n - left for n in marks])


def _mentions(requests: list[Request], results: list[Result]) -> list[tuple[str, int, list[Mention]]]:
    """For each review: its status, how many of its aspects were windowed, and its mentions."""
    rows = []
    for request, result in zip(requests, results, strict=True):
        found = result if isinstance(result, list) else []
        rows.append(
            (
                status_of(request, result),
                sum(p.windowed for p in found),
                [_mention(request, p) for p in found],
            )
        )
    return rows


def _grouping(columns: Sequence[str], by: str | None) -> Callable[[list[Any]], str]:
    """Reads the compared value from a row. `date:month` cuts dates down to their month."""
    if by is None:
        return lambda _: ""
    name, _, period = by.rpartition(":")
    if by in columns or period not in _PERIODS:
        name, period = by, ""
    matches = [i for i, column in enumerate(columns) if plain(column) == plain(name)]
    if not matches:
        raise InputError(f"There is no column {name!r}. Give --by one of: {', '.join(columns)}.")
    column = columns.index(name) if name in columns else matches[0]

    def value(cells: list[Any]) -> str:
        text = cell_text(cells[column]).strip()
        if period and text and not re.match(r"\d{4}-\d\d", text):
            raise InputError(
                f"{text!r} in {name} is not a date like 2026-01-31, so its {period} is unclear. Reformat it."
            )
        if period:
            return text[: _PERIODS[period]]
        return text.removesuffix(" 00:00:00") if isinstance(cells[column], datetime.date) else text

    return value


def write_report(engine: Engine, data: Input, out: Path, title: str, by: str | None = None, credit: str = "") -> Tally:
    check_output(out, *data.paths)
    value_of, model, tally = _grouping(data.columns, by), engine.model, Tally()
    values = [value_of(row.cells) for row in data.rows()] if by else [""] * data.count
    report = Report(title, model.labels, by and by.replace(":", " "))
    options: dict[str, Any] = {"workers": engine.workers, "batch_size": engine.batch_size, "lemmas": True}
    chunks = model.predictor.stream(
        data.chunks(engine.query), _mentions, inflections=engine.query.inflections, **options
    )
    with progress_bar("Reading", data.count, "reviews") as advance:
        for row, value, (status, windowed, mentions) in zip(
            data.rows(), values, chain.from_iterable(chunks), strict=True
        ):
            tally.add(row.place, status, len(mentions), windowed)
            report.add(mentions, value)
            advance(1)
    note = f"{credit} {tally} These are a model's predictions, made with aspectgraph; some will be wrong."
    with atomic_file(out) as temporary:
        temporary.write_text(report.render(note.strip()), encoding="utf-8", errors="replace")
    return tally
