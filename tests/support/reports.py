"""Reviews with made-up predictions, so that a page's right numbers are known."""

import json
import re

from aspectgraph.inference.predictions import Evidence, Prediction
from aspectgraph.reviews.report.reviews import review_of

LABELS = ["negative", "neutral", "positive"]


def predicted(text, aspect, label, opinion=None, group=None, evidence=()):
    """A prediction of `aspect`, or with `None` of no aspect, whose context is its sentence."""

    def found(words, weight=1.0):
        return Evidence(words, text.index(words), text.index(words) + len(words), weight)

    at = text.index(aspect or opinion)
    context = next(match.span() for match in re.finditer(r"\S[^.!]*[.!]?", text) if match.end() > at)
    place = found(aspect)[:3] if aspect else ("NULL", None, None)
    words = [found(*word) for word in evidence]
    return Prediction(*place, label, 0.9, {}, words, context, group=group, opinion=opinion and found(opinion))


def review(text, *said, status=None, source="row 2"):
    """Each of `said` is `predicted`'s arguments after the text."""
    found = [predicted(text, *one) for one in said]
    return review_of(text, status or ("ok" if said else "no aspect found"), found)._replace(source=source)


def write(folder, report):
    (folder / "report.html").write_text(report.render(), encoding="utf-8")
    return folder / "report.html"


def data_of(page):
    parts = re.findall(r'type="application/json">(.*?)</script>', page)
    return {key: value for part in parts for key, value in json.loads(part).items()}
