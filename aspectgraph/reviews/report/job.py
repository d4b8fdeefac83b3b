"""`aspectgraph report`: from a table of reviews to the page."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aspectgraph.graphs.parsers.language import languages_of
from aspectgraph.pipeline.multilingual import LANGUAGES
from aspectgraph.progress import notice
from aspectgraph.reviews.inputs import Input
from aspectgraph.reviews.job import Runner
from aspectgraph.reviews.output import Layout
from aspectgraph.reviews.report.answers import groups_by_part, regrouped, with_tidy_groups
from aspectgraph.reviews.report.aspects import rows_of
from aspectgraph.reviews.report.columns import find_ids
from aspectgraph.reviews.report.compared import compared_columns
from aspectgraph.reviews.report.contacts import masked
from aspectgraph.reviews.report.page import MIN_CONFIDENCE, Report, sides_of
from aspectgraph.reviews.report.problems import grouped
from aspectgraph.reviews.report.reading import Part, by_review, corrected, holds_answers, once_each, predicted
from aspectgraph.reviews.report.reviews import Mask, Review, joined
from aspectgraph.reviews.rows import Tally
from aspectgraph.tables.answers import labels_in, our_names
from aspectgraph.tables.marks import cell_text
from aspectgraph.tables.table import Row
from aspectgraph.tables.writers import Output, format_of, write_file


def _source(data: Input, row: Row, ids: int | None) -> str:
    place = f"{row.cells[-1]}, row {row.number}" if data.is_folder else f"row {row.number}"
    own = "" if ids is None else cell_text(row.cells[ids]).strip()
    return f"{place}, id {own}" if own else place


def _reviews(
    data: Input, parts: Sequence[Part], owned: Sequence[list[int]], ids: int | None, mask: Mask
) -> tuple[list[Review], Tally]:
    """Each review as one text, cited by its first row."""
    by_first_row, reviews, tally = {parts[own[0]].row: own for own in owned}, [], Tally()
    for number, row in enumerate(data.rows()):
        if own := [parts[place] for place in by_first_row.get(number, ())]:
            reviews.append(joined([part.review for part in own])._replace(source=mask(_source(data, row, ids))))
            tally.add(row.place, reviews[-1].status, len(reviews[-1].mentions), sum(part.windowed for part in own))
    return reviews, tally


def _by_aspect(reviews: Sequence[Review]) -> list[Review]:
    """The aspects that the user named are the groups, each with its spellings."""
    rows = rows_of((mention.name for review in reviews for mention in review.mentions), by_head=False)
    return [
        review._replace(mentions=[one._replace(group=one.group or rows[one.name]) for one in review.mentions])
        for review in reviews
    ]


def _languages(reviews: Sequence[Review]) -> Sequence[str]:
    """Those of the model that wrote some answers. If it read any but English, it is taken for the multilingual one."""
    return ["en"] if languages_of([one.text for one in reviews if one.mentions], "en") == ["en"] else LANGUAGES


def _answers(runner: Runner, data: Input, parts: Sequence[Part], groups: Sequence[Sequence[str]]) -> Output:
    """What `predict` would write, with the groups. A text that gave nothing has one answer, and no group."""
    answers = (
        [answer._replace(group=group) for answer, group in zip(part.answers, own, strict=False)] or list(part.answers)
        for part, own in zip(parts, groups, strict=True)
    )
    layout = Layout(data, runner.model.labels, replace(runner.query, with_groups=True))
    return layout.output(data.texts(), answers, Tally())


def write_report(
    runner: Runner,
    data: Input,
    out: Path,
    title: str,
    by: Sequence[str] = (),
    credit: str = "",
    *,
    answers: Path | None = None,
    overwrite: bool = False,
    rating: str | None = None,
    id_column: str | None = None,
    date_order: str | None = None,
    quotes_only: bool = False,
    min_confidence: float | None = None,
    keep_contacts: bool = False,
) -> Tally:
    """Write the page to `out`, and what it counts to `answers`."""
    if answers is not None:
        format_of(answers)
    for path in filter(None, [out, answers]):
        runner.check_output(path, data, overwrite=overwrite)
    mask, least = str if keep_contacts else masked, MIN_CONFIDENCE if min_confidence is None else min_confidence
    # The other columns are read first, so that a fault in them doesn't wait for the model.
    ids, compared = find_ids(data.columns, id_column), compared_columns(data, by, rating, date_order)
    if compared.unasked:
        notice(f'The page uses {compared.unasked}. Pass `by="none"` or `rating="none"` to leave either out.')

    if from_answers := holds_answers(runner, data):
        notice("The file holds answers, so its `prediction` column is counted, and no model runs.")
        labels = labels_in(names := our_names(data.files[0].table))
        parts = list(corrected(data, labels, mask, implicit=runner.query.implicit or runner.query.implicit_is_default))
        row_for_each_aspect = "input_aspect" in names
    else:
        data.tell_of_repeats()
        labels, parts = runner.model.labels, list(predicted(runner, data, mask, with_answers=answers is not None))
        row_for_each_aspect = runner.query.aspects is None and data.names_aspects
    owned = once_each(parts, by_review(parts), compared.values) if row_for_each_aspect else by_review(parts)

    reviews, tally = _reviews(data, parts, owned, ids, mask)
    if row_for_each_aspect or runner.query.aspects is not None:
        reviews = _by_aspect(reviews)
    has_groups = any(mention.group for review in reviews for mention in review.mentions)
    reviews = grouped(with_tidy_groups(reviews, mask), sides_of(labels), least, find=not has_groups)

    compared = compared.of_rows([parts[own[0]].row for own in owned], mask)
    tally.advise(_languages(reviews) if from_answers else runner.model.predictor.languages)
    notes = [tally.advice, compared.unasked and f"The page uses {compared.unasked}.", credit]
    report = Report(
        mask(title),
        labels,
        reviews,
        compared.groupings,
        compared.rating,
        " ".join(filter(None, notes)),
        quotes_only=quotes_only,
        min_confidence=least,
        masked=not keep_contacts,
    )
    with runner.writing(out, data, overwrite=overwrite) as page:
        page.write_text(report.render(), encoding="utf-8", errors="replace")
        if answers is not None:
            groups = groups_by_part(parts, owned, reviews)
            with runner.writing(answers, data, overwrite=overwrite) as table:
                write_file(table, regrouped(data, groups) if from_answers else _answers(runner, data, parts, groups))
    return tally
