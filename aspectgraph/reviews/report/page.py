"""One self-contained HTML page. It holds every count's data, and its scripts draw what is in view."""

import base64
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2
import numpy as np
from scipy import stats

from aspectgraph.drawing.picture import colour_of
from aspectgraph.reviews.report.aspects import rows_of
from aspectgraph.reviews.report.columns import Grouping
from aspectgraph.reviews.report.quotes import as_json, choose
from aspectgraph.reviews.report.reviews import GENERAL, Mention, Review
from aspectgraph.reviews.statuses import UNREAD

MOST_BYTES = 14_000_000
_MOST_PHRASES = 20_000
_WITHOUT_SCRIPTS = 50
# Chosen on validation data, by `benchmarks/reviews/complaints.py`.
MIN_CONFIDENCE = 0.8
_UNGROUPED = "Other"


def sides_of(labels: Sequence[str]) -> list[str]:
    """The labels of complaints and of praise. A model with labels of its own gets its first and its last."""
    return ["negative", "positive"] if {"negative", "positive"} <= set(labels) else [labels[0], labels[-1]]


def _numbered(names: Iterable[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(sorted(set(names), key=lambda name: (name.casefold(), name)))}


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
        note: What the top of the page says besides the counts.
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

    def _groups(self, mentions: Sequence[Mention], rows: dict[str, str]) -> tuple[list[str], list[int]]:
        """Each mention's group, and the sides that have none, so that their aspects stand in for them."""
        grouped = {one.label for one in mentions if one.group not in (None, GENERAL) and self._is_sure(one)}
        by_aspect = [label for label in sides_of(self.labels) if label not in grouped]
        groups = [
            one.group or (rows[one.name] if one.name and one.label in by_aspect else _UNGROUPED) for one in mentions
        ]
        return groups, [self.labels.index(label) for label in by_aspect]

    def _is_sure(self, mention: Mention) -> bool:
        return mention.confidence >= self.min_confidence

    def _table(self, names: Iterable[str]) -> list[tuple[str, list[int]]]:
        """For a reader without scripts. `names` has each mention's row. A row counts reviews: in all, and by label."""
        names, totals, by_label = iter(names), Counter[str](), Counter[tuple[str, str]]()
        for review in self.reviews:
            named = zip(review.mentions, names, strict=False)
            own = {(name, mention.label) for mention, name in named if self._is_sure(mention)}
            by_label.update(own)
            totals.update({name for name, _ in own})
        commonest = sorted(totals, key=lambda name: (-totals[name], name.casefold()))[:_WITHOUT_SCRIPTS]
        return [(name, [totals[name], *(by_label[name, label] for label in self.labels)]) for name in commonest]

    def render(self) -> str:
        mentions = [mention for review in self.reviews for mention in review.mentions]
        group_names = [value for by in self.groupings if by.times is None for value in by.values]
        rows = rows_of((mention.name for mention in mentions), group_names=group_names)
        groups, by_aspect = self._groups(mentions, rows)
        common = Counter(mention.phrase for mention in mentions if mention.phrase).most_common(_MOST_PHRASES)
        # The page breaks every tie by these numbers, which follow the alphabet.
        terms, aspect_ids, group_ids, phrases = map(_numbered, (rows, rows.values(), groups, ["", *dict(common)]))
        statuses = [review.status.partition(":")[0] for review in self.reviews]
        data = self._columns() | {
            "labels": list(self.labels),
            "colours": [colour_of(label, self.labels) for label in self.labels],
            "sides": [self.labels.index(label) for label in sides_of(self.labels)],
            "groups": [[name, name in (GENERAL, _UNGROUPED)] for name in group_ids],
            "byAspect": by_aspect,
            "aspects": [[name, name == GENERAL] for name in aspect_ids],
            "terms": [[term, aspect_ids[rows[term]]] for term in terms],
            "phrases": list(phrases),
            "unread": _packed(status in UNREAD for status in statuses),
            "counts": _packed(len(review.mentions) for review in self.reviews),
            "group": _packed(group_ids[group] for group in groups),
            "term": _packed(terms[mention.name] for mention in mentions),
            "label": _packed(self.labels.index(mention.label) for mention in mentions),
            "sure": _packed(map(self._is_sure, mentions)),
            "phrase": _packed(phrases.get(mention.phrase, 0) for mention in mentions),
        }
        counted = as_json(data)
        group_of, kind = iter(groups), cache(lambda group, label: (group, label))  # Equal pairs share one object.
        kinds = [[kind(next(group_of), mention.label) for mention in review.mentions] for review in self.reviews]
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
                found=sum(any(map(self._is_sure, review.mentions)) for review in self.reviews),
                unread=unread.most_common(),
                sample=len(excerpts) if len(excerpts) < holdable else None,
                read=len(self.reviews) - unread.total(),
                tables={
                    "Problem or praise": self._table(groups),
                    "Aspect": self._table(rows[mention.name] for mention in mentions),
                },
            )
        )
