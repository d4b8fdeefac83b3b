"""`aspectgraph report`: from a table of reviews to the page."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from aspectgraph.errors import InputError
from aspectgraph.inference.predictions import Prediction
from aspectgraph.inference.requests import Request
from aspectgraph.inference.results import Result
from aspectgraph.progress import notice, progress_bar
from aspectgraph.reviews.corrections import answered_rows, labels_in
from aspectgraph.reviews.inputs import Input
from aspectgraph.reviews.job import Runner
from aspectgraph.reviews.report.columns import find_column, find_ids, group_by, read_ratings, split_period
from aspectgraph.reviews.report.contacts import MASK, masked
from aspectgraph.reviews.report.page import MIN_CONFIDENCE, Report
from aspectgraph.reviews.report.reviews import Review, joined, mention_of
from aspectgraph.reviews.rows import Tally
from aspectgraph.reviews.statuses import NOTHING_FOUND, OK, status_of
from aspectgraph.storage import atomic_file
from aspectgraph.tables.answers import is_answers, our_names
from aspectgraph.tables.marks import cell_text
from aspectgraph.tables.table import Row

Mask = Callable[[str], str]
# A review, the position of its first row in the file, and that row.
Placed = tuple[Review, int, Row]


def _review(text: str, status: str, predictions: Sequence[Prediction], mask: Mask) -> Review:
    """All that the page quotes or counts is cut from the masked text. A contact is no aspect."""
    text = mask(text)
    kept = [p for p in predictions if p.start is None or MASK not in text[p.start : p.end]]
    return Review("", text, status, [mention_of(text, p) for p in kept])


def _reviews_of(mask: Mask, requests: list[Request], results: list[Result]) -> list[tuple[Review, int]]:
    """Each text as a review, and how many of its aspects were windowed."""
    reviews = []
    for request, result in zip(requests, results, strict=True):
        found = result if isinstance(result, list) else []
        reviews.append((_review(request.text, status_of(request, result), found, mask), sum(p.windowed for p in found)))
    return reviews


def _predicted(runner: Runner, data: Input, mask: Mask, tally: Tally) -> Iterator[Placed]:
    chunks = runner.stream(data.chunks(runner.query), partial(_reviews_of, mask))
    with progress_bar("Reading", data.count, "reviews") as advance:
        for number, (row, texts) in enumerate(data.by_row(chain.from_iterable(chunks))):
            review = joined([review for review, _ in texts])
            tally.add(row.place, review.status, len(review.mentions), sum(windowed for _, windowed in texts))
            yield review, number, row
            advance(len(texts))


def _once_each(placed: Iterator[Placed], cells: list[list[object]]) -> list[Placed]:
    """A file with a column of aspects repeats a review on a row for each. Those count once, under the first row."""
    kept: list[Placed] = []
    for review, number, row in placed:
        last, first, first_row = kept[-1] if kept else (review._replace(mentions=[]), number, row)
        if (
            last.mentions
            and (review.text, cells[number]) == (last.text, cells[first])
            and review.mentions != last.mentions
        ):
            kept[-1] = joined([last, review]), first, first_row
        else:
            kept.append((review, number, row))
    return kept


def _corrected(data: Input, labels: Sequence[str], implicit: bool, mask: Mask, tally: Tally) -> list[Placed]:
    parts: dict[object, list[Placed]] = {}
    answers = chain.from_iterable(answered_rows(file, labels) for file in data.files)
    for number, (row, answer) in enumerate(zip(data.rows(), answers, strict=True)):
        found = [p for p in answer.predictions if implicit or p.start is not None]
        status = OK if found else answer.status if answer.status not in (OK, "") else NOTHING_FOUND
        parts.setdefault(answer.review, []).append((_review(answer.text, status, found, mask), number, row))
    placed = [(joined([review for review, _, _ in own]), *own[0][1:]) for own in parts.values()]
    for review, _, row in placed:
        tally.add(row.place, review.status, len(review.mentions), 0)
    return placed


def _source(data: Input, row: Row, ids: int | None) -> str:
    place = f"{row.cells[-1]}, row {row.number}" if data.is_folder else f"row {row.number}"
    own = "" if ids is None else cell_text(row.cells[ids]).strip()
    return f"{place}, id {own}" if own else place


def _holds_answers(runner: Runner, data: Input) -> bool:
    ours = [is_answers(file.table) for file in data.files]
    if any(ours) and not all(ours):
        raise InputError("Some of these files hold `predict`'s answers, and some don't. Report on one kind at a time.")
    if any(ours) and (runner.loading.get("source") or runner.query.aspects is not None or runner.query.topics):
        raise InputError(
            "This file holds `predict`'s answers, which are counted as they stand. Leave out the model, the aspects "
            "and the topics, or give the file of reviews."
        )
    return any(ours)


def write_report(
    runner: Runner,
    data: Input,
    out: Path,
    title: str,
    by: Sequence[str] = (),
    credit: str = "",
    *,
    rating: str | None = None,
    id_column: str | None = None,
    date_order: str | None = None,
    quotes_only: bool = False,
    min_confidence: float | None = None,
    keep_contacts: bool = False,
) -> Tally:
    """The caller has checked that `out` may be written."""
    # The other columns are read first, so that a fault in them doesn't wait for the model.
    names, ids, mask = data.columns, find_ids(data.columns, id_column), str if keep_contacts else masked
    periods = list(dict.fromkeys(split_period(names, one) for one in by))
    used = [column for column, _ in periods] + ([find_column(names, rating, "rating")] if rating else [])
    cells = [[row.cells[column] for column in used] for row in data.rows()]
    groupings = [
        group_by(mask(names[column]), [row[i] for row in cells], period, date_order)
        for i, (column, period) in enumerate(periods)
    ]
    ratings = read_ratings(names[used[-1]], [row[-1] for row in cells]) if rating else []

    tally, named = Tally(), runner.query.aspects is not None
    if _holds_answers(runner, data):
        notice("The file holds answers, so its `prediction` column is counted, and no model runs.")
        labels = labels_in(our_names(data.files[0].table))
        placed = _corrected(data, labels, runner.query.implicit, mask, tally)
    else:
        data.tell_of_repeats()
        labels, predicted = runner.model.labels, _predicted(runner, data, mask, tally)
        from_column = not named and any(file.columns[0].names_aspects for file in data.files)
        placed, named = _once_each(predicted, cells) if from_column else list(predicted), named or from_column

    rows = [number for _, number, _ in placed]
    report = Report(
        mask(title),
        labels,
        [review._replace(source=mask(_source(data, row, ids))) for review, _, row in placed],
        [one._replace(values=list(map(mask, one.values)), of=[one.of[i] for i in rows]) for one in groupings],
        (mask(names[used[-1]]), [ratings[i] for i in rows]) if rating else None,
        credit,
        synonyms=not named,
        quotes_only=quotes_only,
        min_confidence=MIN_CONFIDENCE if min_confidence is None else min_confidence,
        masked=not keep_contacts,
    )
    with atomic_file(out) as temporary:
        temporary.write_text(report.render(), encoding="utf-8", errors="replace")
    return tally
