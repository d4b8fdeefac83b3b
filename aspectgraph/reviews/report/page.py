"""One self-contained HTML page. It holds every count's data, and its scripts draw what is in view."""

import base64
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
from scipy import stats

from aspectgraph.drawing.picture import colour_of
from aspectgraph.reviews.report.aspects import merge
from aspectgraph.reviews.report.columns import Grouping
from aspectgraph.reviews.report.quotes import as_json, choose
from aspectgraph.reviews.report.reviews import Review
from aspectgraph.reviews.statuses import UNREAD

MOST_BYTES = 14_000_000
_MOST_PHRASES = 20_000
_WITHOUT_SCRIPTS = 50
# Chosen on validation data, by `benchmarks/reviews/complaints.py`.
MIN_CONFIDENCE = 0.8


def _packed(numbers: Iterable[int]) -> tuple[int, str]:
    """Whole numbers as their width in bytes and their base 64, for `unpack` in data.js."""
    array = np.fromiter(numbers, np.int64)
    width = np.min_scalar_type(array.max(initial=0)).itemsize
    return width, base64.b64encode(array.astype(f"<u{width}").tobytes()).decode()


@dataclass
class Report:
    """What a page shows.

    Attributes:
        rating: The column's name, and each review's rating.
        synonyms: Whether to merge near-synonyms.
        quotes_only: Hold only the sentences in which the model found something.
        min_confidence: A weaker opinion is quoted as unsure, and not counted.
        masked: Whether contacts have been masked, which the page then says.
    """

    title: str
    labels: Sequence[str]
    reviews: Sequence[Review]
    groupings: Sequence[Grouping] = ()
    rating: tuple[str, Sequence[float | None]] | None = None
    note: str = ""
    synonyms: bool = True
    quotes_only: bool = False
    min_confidence: float = 0.0
    masked: bool = False

    def _columns(self) -> dict[str, object]:
        data: dict[str, object] = {"groupings": [by._asdict() | {"of": _packed(by.of)} for by in self.groupings]}
        if self.rating:
            name, ratings = self.rating
            places = {value: place for place, value in enumerate(dict.fromkeys(ratings))}
            # Student's t for a 95% interval, from one degree of freedom up.
            t = stats.t.ppf(0.975, np.arange(1, 301)).round(3).tolist()
            data["rating"] = {"name": name, "values": list(places), "of": _packed(places[r] for r in ratings), "t": t}
        return data

    def render(self) -> str:
        mentions = [mention for review in self.reviews for mention in review.mentions]
        group_names = [value for by in self.groupings if by.times is None for value in by.values]
        aspects = merge(mentions, synonyms=self.synonyms, group_names=group_names * self.synonyms)
        rows = {term: row for row, aspect in enumerate(aspects) for term in aspect.terms}
        terms = {term: number for number, term in enumerate(rows)}
        common = Counter(mention.phrase for mention in mentions if mention.phrase).most_common(_MOST_PHRASES)
        phrases = {phrase: number for number, (phrase, _) in enumerate([("", 0), *common])}
        statuses = [review.status.partition(":")[0] for review in self.reviews]
        data = self._columns() | {
            "labels": list(self.labels),
            "colours": [colour_of(label, self.labels) for label in self.labels],
            "aspects": [[row.name, int(row.general), [name for name, _ in row.terms]] for row in aspects],
            "phrases": list(phrases),
            "unread": _packed(status in UNREAD for status in statuses),
            "counts": _packed(len(review.mentions) for review in self.reviews),
            "term": _packed(terms[mention.name, mention.group] for mention in mentions),
            "label": _packed(self.labels.index(mention.label) for mention in mentions),
            "sure": _packed(mention.confidence >= self.min_confidence for mention in mentions),
            "phrase": _packed(phrases.get(mention.phrase, 0) for mention in mentions),
        }
        counted = as_json(data)
        kinds = [[(rows[m.name, m.group], m.label) for m in review.mentions] for review in self.reviews]
        room = max(MOST_BYTES - len(counted.encode(errors="replace")), MOST_BYTES // 10)
        excerpts = choose(self.reviews, kinds, room, quotes_only=self.quotes_only)
        quoted = {
            "reviews": _packed(excerpts),
            "sources": [self.reviews[i].source for i in excerpts],
            "texts": [excerpt.text for excerpt in excerpts.values()],
            "marks": _packed(offset for excerpt in excerpts.values() for row in excerpt.marks for offset in row),
            "confidence": _packed(int(100 * m.confidence + 1e-6) for i in excerpts for m in self.reviews[i].mentions),
            "whole": not self.quotes_only,
        }

        sure = [
            {(rows[m.name, m.group], m.label) for m in r.mentions if m.confidence >= self.min_confidence}
            for r in self.reviews
        ]
        by_label = Counter(kind for own in sure for kind in own)
        by_row = Counter(row for own in sure for row in {row for row, _ in own})
        unread = Counter(UNREAD[status] for status in statuses if status in UNREAD)
        found = sum(bool(review.mentions) for review in self.reviews)
        holdable = found if self.quotes_only else sum(bool(review.text.strip()) for review in self.reviews)
        loader = jinja2.FileSystemLoader(Path(__file__).with_name("assets"))
        return (
            jinja2.Environment(loader=loader, autoescape=True)
            .get_template("report.html")
            .render(
                report=self,
                counted=counted,
                quoted=as_json(quoted),
                found=sum(map(bool, sure)),
                nothing=len(self.reviews) - sum(map(bool, sure)) - unread.total(),
                unread=unread.most_common(),
                sample=len(excerpts) if len(excerpts) < holdable else None,
                plain=[
                    (aspects[row].name, count, [by_label[row, label] for label in self.labels])
                    for row, count in by_row.most_common(_WITHOUT_SCRIPTS)
                ],
            )
        )
