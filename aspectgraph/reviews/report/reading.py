"""The reviews of a report: read by the model, or taken from a file of its answers."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.inference.requests import Request
from aspectgraph.inference.results import Result
from aspectgraph.progress import progress_bar
from aspectgraph.reviews.corrections import answered_rows
from aspectgraph.reviews.inputs import Input
from aspectgraph.reviews.job import Runner
from aspectgraph.reviews.report.reviews import Mask, Mention, Review, compact, review_of
from aspectgraph.reviews.rows import Answer, answers_of
from aspectgraph.reviews.statuses import NOTHING_FOUND, OK, status_of
from aspectgraph.tables.answers import is_answers


class Part(NamedTuple):
    """One text of one row of the input.

    Attributes:
        row: The row's position in the input.
        owner: The same for all the parts of one review.
        answers: The rows that `predict` would write for it, if they are wanted.
        windowed: How many of its aspects were classified from a window.
    """

    row: int
    owner: object
    review: Review
    answers: Sequence[Answer] = ()
    windowed: int = 0


def holds_answers(runner: Runner, data: Input) -> bool:
    ours = [is_answers(file.table) for file in data.files]
    if any(ours) and not all(ours):
        raise InputError("Some of these files hold `predict`'s answers, and some don't. Report on one kind at a time.")
    if any(ours) and (runner.loading.get("source") or runner.query.aspects is not None or runner.query.topics):
        raise InputError(
            "This file holds `predict`'s answers, which are counted as they stand. Leave out the model, the aspects "
            "and the topics, or give the file of reviews."
        )
    return any(ours)


def _parts_of(mask: Mask, labels: int | None, requests: list[Request], results: list[Result]) -> list[Part]:
    """This runs in the workers. `labels` is the model's number of them, if the answers are wanted."""
    answers = answers_of(labels, requests, results) if labels else [[] for _ in requests]
    parts = []
    for request, result, own in zip(requests, results, answers, strict=True):
        found = result if isinstance(result, list) else []
        review = review_of(request.text, status_of(request, result), found, mask)
        parts.append(Part(0, None, review, own, sum(one.windowed for one in found)))
    return parts


def predicted(runner: Runner, data: Input, mask: Mask, *, with_answers: bool) -> Iterator[Part]:
    convert = partial(_parts_of, mask, len(runner.model.labels) if with_answers else None)
    chunks = runner.stream(data.chunks(runner.query), convert)
    with progress_bar("Reading", data.count, "reviews") as advance:
        for number, (_, parts) in enumerate(data.by_row(chain.from_iterable(chunks))):
            yield from (part._replace(row=number, owner=number, review=compact(part.review)) for part in parts)
            advance(len(parts))


def by_review(parts: Sequence[Part]) -> list[list[int]]:
    """The positions of each review's parts."""
    owned: dict[object, list[int]] = {}
    for place, part in enumerate(parts):
        owned.setdefault(part.owner, []).append(place)
    return list(owned.values())


def once_each(parts: Sequence[Part], owned: Sequence[list[int]], values: Callable[[int], object]) -> list[list[int]]:
    """A file with a column of aspects repeats a review on a row for each. Those count once, under the first row.

    `values` gives a row's values in the columns that the page uses.
    """

    def said(own: list[int]) -> set[Mention]:
        return {mention for place in own for mention in parts[place].review.mentions}

    def written(own: list[int]) -> object:
        return parts[own[0]].review.text, values(parts[own[0]].row)

    kept: list[list[int]] = []
    for own in owned:
        if kept and written(own) == written(kept[-1]) and said(kept[-1]) not in (set(), said(own)):
            kept[-1] = kept[-1] + own
        else:
            kept.append(own)
    return kept


def corrected(data: Input, labels: Sequence[str], mask: Mask, *, implicit: bool) -> Iterator[Part]:
    for number, answer in enumerate(chain.from_iterable(answered_rows(file, labels) for file in data.files)):
        found = [one for one in answer.predictions if implicit or one.start is not None]
        status = OK if found else answer.status if answer.status not in (OK, "") else NOTHING_FOUND
        yield Part(number, answer.review, compact(review_of(answer.text, status, found, mask)))
