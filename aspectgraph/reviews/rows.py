"""From the rows of a table to the rows of `predict`'s output."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.language import language_of
from aspectgraph.inference.predictor import Predictor
from aspectgraph.inference.requests import AskedAspects, Query, Request, TopicSeeds, asked_aspects, request_for
from aspectgraph.inference.results import Result
from aspectgraph.inference.workers import GATE
from aspectgraph.reviews.statuses import BAD_ROW, OK, OTHER_LANGUAGE, advice, screened, status_of
from aspectgraph.reviews.topics import topics_for
from aspectgraph.tables.answers import OPINION_START, TEXT_COLUMN
from aspectgraph.tables.columns import Columns
from aspectgraph.tables.table import Row, unique_names

DIGITS = 6
S = TypeVar("S")
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class TableQuery(Query):
    """What to do with every row of a table. The fields are as in `Analyzer.predict_frame`.

    Attributes:
        with_groups: Write a `group` column even without synonyms or topics.
        implicit_is_default: The user didn't choose `implicit`, so a model that lacks it needn't say so.
    """

    aspects: Any = None
    topics: TopicSeeds | None = None
    with_groups: bool = False
    implicit_is_default: bool = False

    @cached_property
    def asked(self) -> AskedAspects | None:
        """The aspects that all the rows share."""
        return asked_aspects(self.aspects)

    @property
    def has_groups(self) -> bool:
        return self.with_groups or isinstance(self.aspects, dict) or self.topics is not None


class Answer(NamedTuple):
    """One row of the output, without the input's cells. A journal stores it as a list.

    Attributes:
        cells: From `aspect` to `evidence`.
        windowed: Whether only a window of a very long sentence was read.
    """

    cells: list[Any]
    status: str
    group: str | None = None
    opinion: str | None = None
    opinion_start: int | None = None
    windowed: bool = False


def requests_of(texts: Iterable[tuple[Row, Columns]], query: TableQuery) -> Iterator[Request]:
    """A request for each row's text, which the columns locate."""
    shared = query.asked
    for row, columns in texts:
        try:
            if row.problem:
                raise InputError(row.problem)
            text = columns.text_of(row.cells)
            from_column = query.aspects is None and columns.names_aspects and text.strip()
            yield request_for(text, columns.aspects_of(row.cells, text) if from_column else shared, columns.verdict)
        except InputError as error:
            yield Request("", error=error)


def stream_rows(
    predictor: Predictor,
    parts: Iterable[S],
    query: TableQuery,
    read: Callable[[S], Iterable[Request]],
    convert: Callable[[S, list[Request], list[Result]], T],
    **options: Any,
) -> Iterator[T]:
    """`Predictor.stream` for a table: a row that isn't worth reading gets a status, and predictions get topics."""
    if query.implicit_is_default and not predictor.pipeline.finds_opinions:
        query = replace(query, implicit=False)
    with GATE.in_use():
        topics = None if query.topics is None else topics_for(predictor.pipeline.module, query.topics)

    def with_statuses(part: S) -> list[Request]:
        return [request._replace(error=screened(predictor.languages, request).error) for request in read(part)]

    def with_topics(part: S, requests: list[Request], results: list[Result]) -> T:
        with GATE.in_use():
            for request, result in zip(requests, results, strict=True):
                if topics and isinstance(result, list):
                    topics.place(request.text, result, language_of(request.text, predictor.languages))
        return convert(part, requests, results)

    return predictor.stream(parts, query, with_statuses, with_topics, **options)


def answers_of(labels: int, requests: list[Request], results: list[Result]) -> list[list[Answer]]:
    """At least one answer for each request."""
    answers = []
    for request, result in zip(requests, results, strict=True):
        found: list[Answer] = []
        for p in result if isinstance(result, list) else ():
            shares = [round(share, DIGITS) for share in (p.confidence, *p.probabilities.values())]
            evidence = " ".join(word.text for word in p.evidence)
            words, start = (p.opinion.text, p.opinion.start) if p.opinion else (None, None)
            found.append(
                Answer([p.aspect, p.start, p.end, p.label, *shares, evidence], OK, p.group, words, start, p.windowed)
            )
        answers.append(found or [Answer([None] * (6 + labels), status_of(request, result))])
    return answers


def output_columns(
    inputs: Sequence[str], labels: Sequence[str], query: TableQuery, several_texts: bool = False
) -> tuple[list[str], dict[str, type]]:
    """The input's columns, renamed where they clash with ours, and ours with their types."""
    ours: dict[str, type] = {
        "row": int,
        "aspect": str,
        "start": int,
        "end": int,
        "prediction": str,
        "confidence": float,
    }
    ours |= {f"p_{label}": float for label in labels} | {"evidence": str, "status": str}
    ours |= {"group": str} if query.has_groups else {}
    ours |= {"opinion_words": str} | ({TEXT_COLUMN: str} if several_texts else {}) | {OPINION_START: int}
    names = list(inputs)
    for i, name in enumerate(inputs):
        if name in ours:
            names[i] = f"input_{name}"
            while names[i] in inputs:
                names[i] = f"input_{names[i]}"
    return unique_names(names, ours), ours


def cells_of(answer: Answer, query: TableQuery, text_column: Sequence[str] = ()) -> list[Any]:
    """`text_column` holds the name of the answer's column of texts, if there are several."""
    group = [answer.group] * query.has_groups
    return [*answer.cells, answer.status, *group, answer.opinion, *text_column, answer.opinion_start]


class Tally:
    """The closing summary."""

    def __init__(self, unit: str = "rows") -> None:
        self.unit = unit
        self.rows = self.predictions = self.windowed = 0
        self.statuses: Counter[str] = Counter()
        self.first_bad: str | None = None
        self.advice = ""

    def add(self, place: str, status: str, predictions: int, windowed: int) -> None:
        self.rows, self.windowed = self.rows + 1, self.windowed + windowed
        if status == OK:
            self.predictions += predictions
        else:
            self.statuses[status.partition(":")[0]] += 1
        if status.startswith(BAD_ROW) and self.first_bad is None:
            self.first_bad = f"The first bad row is at {place}{status.removeprefix(BAD_ROW)}"

    def extend(self, later: "Tally") -> None:
        """Add the tally of the rows that follow."""
        self.rows, self.predictions = self.rows + later.rows, self.predictions + later.predictions
        self.windowed, self.first_bad = self.windowed + later.windowed, self.first_bad or later.first_bad
        self.statuses.update(later.statuses)

    def advise(self, languages: Sequence[str]) -> None:
        """Say which model would read the rows that one of these languages left unread."""
        self.advice = advice(languages) if self.statuses[OTHER_LANGUAGE] else ""

    def __str__(self) -> str:
        unit = self.unit.removesuffix("s") if self.rows == 1 else self.unit
        sentences = [f"{self.rows:,} {unit} gave {self.predictions:,} prediction{'s' * (self.predictions != 1)}."]
        if self.statuses:
            reasons = ", ".join(f"{count:,} {status}" for status, count in self.statuses.most_common())
            sentences.append(f"{self.statuses.total():,} matched nothing: {reasons}.")
        if self.windowed:
            sentences.append(
                f"{self.windowed:,} aspects in very long sentences were classified from a window round them."
            )
        return " ".join([*sentences, *filter(None, [self.advice, self.first_bad])])
