"""`aspectgraph report`: from a table of reviews to the page."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from aspectgraph.datasets.tables.marks import cell_text
from aspectgraph.datasets.tables.table import Row
from aspectgraph.inference.requests import OK, Request, status_of
from aspectgraph.inference.results import Result
from aspectgraph.inference.rows import Tally
from aspectgraph.jobs.inputs import Input
from aspectgraph.jobs.predicting import Runner
from aspectgraph.progress import progress_bar
from aspectgraph.report.columns import find_column, find_ids, group_by, read_ratings, split_period
from aspectgraph.report.page import Report
from aspectgraph.report.reviews import Review, mention_of
from aspectgraph.storage import atomic_file, check_output


def _reviews_of(requests: list[Request], results: list[Result]) -> list[tuple[Review, int]]:
    """Each review, and how many of its aspects were windowed."""
    reviews = []
    for request, result in zip(requests, results, strict=True):
        found = result if isinstance(result, list) else []
        review = Review("", request.text, status_of(request, result), [mention_of(request.text, p) for p in found])
        reviews.append((review, sum(p.windowed for p in found)))
    return reviews


def _source(data: Input, row: Row, ids: int | None) -> str:
    place = f"{row.cells[-1]}, row {row.number}" if data.is_folder else f"row {row.number}"
    own = "" if ids is None else cell_text(row.cells[ids]).strip()
    return f"{place}, id {own}" if own else place


def _judged(runner: Runner, data: Input, ids: int | None, tally: Tally) -> Iterator[Review]:
    chunks = runner.model.predictor.stream(
        data.chunks(runner.query),
        runner.query,
        _reviews_of,
        workers=runner.workers,
        batch_size=runner.batch_size,
    )
    with progress_bar("Reading", data.count, "reviews") as advance:
        for row, (review, windowed) in zip(data.rows(), chain.from_iterable(chunks), strict=True):
            tally.add(row.place, review.status, len(review.mentions), windowed)
            yield review._replace(source=_source(data, row, ids))
            advance(1)


def _joined(reviews: list[Review], cells: list[list[object]]) -> dict[int, Review]:
    """A file with a column of aspects repeats a review on a row for each. Those count once, under the first row."""
    joined: dict[int, Review] = {}
    first = 0
    for i, review in enumerate(reviews):
        known = joined[first].mentions if i else []
        if known and (review.text, cells[i]) == (joined[first].text, cells[first]) and review.mentions != known:
            joined[first] = joined[first]._replace(status=OK, mentions=list(dict.fromkeys(known + review.mentions)))
        else:
            first, joined[i] = i, review
    return joined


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
) -> Tally:
    check_output(out, *data.paths)
    # The other columns are read first, so that a fault in them doesn't wait for the model.
    names, ids = data.columns, find_ids(data.columns, id_column)
    periods = list(dict.fromkeys(split_period(names, one) for one in by))
    used = [column for column, _ in periods] + ([find_column(names, rating, "rating")] if rating else [])
    cells = [[row.cells[column] for column in used] for row in data.rows()]
    groupings = [
        group_by(names[column], [row[i] for row in cells], period, date_order)
        for i, (column, period) in enumerate(periods)
    ]
    ratings = read_ratings(names[used[-1]], [row[-1] for row in cells]) if rating else []

    tally = Tally()
    rows = list(_judged(runner, data, ids, tally))
    own_aspects = runner.query.aspects is None and any(file.columns.names_aspects for file in data.files)
    reviews = _joined(rows, cells) if own_aspects else dict(enumerate(rows))
    report = Report(
        title,
        runner.model.labels,
        list(reviews.values()),
        [grouping._replace(of=[grouping.of[i] for i in reviews]) for grouping in groupings],
        (names[used[-1]], [ratings[i] for i in reviews]) if rating else None,
        credit,
        synonyms=runner.query.aspects is None and not own_aspects,
        quotes_only=quotes_only,
    )
    with atomic_file(out) as temporary:
        temporary.write_text(report.render(), encoding="utf-8", errors="replace")
    return tally
