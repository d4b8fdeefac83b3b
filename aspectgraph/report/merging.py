"""Which mentions share a row of the page."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from aspectgraph.graphs.parsers.inflecting import stem
from aspectgraph.inference.topics import OTHER
from aspectgraph.report.reviews import Mention

# Model-written. Embeddings can't do this safely: their nearest pairs include lunch and dinner, check-in and check-out.
_SYNONYMS = (
    "staff, waiter, waitress, waitstaff, waiting staff, staff member, employee, personnel",
    "price, pricing, cost, price tag, price point",
    "value, value for money",
    "atmosphere, ambience, ambiance, vibe",
    "decor, decoration, interior design",
    "portion, portion size, serving size",
    "delivery, shipping, shipment",
    "customer service, customer support, customer care",
    "screen, display",
    "battery, battery life",
    "sound, audio, sound quality, audio quality",
    "wifi, internet, internet connection, wifi connection",
    "air conditioning, air conditioner, aircon, a/c",
    "bathroom, restroom, washroom",
    "elevator, lift",
    "parking, parking lot, car park",
    "size, sizing",
    "fabric, material",
    "taste, flavor",
    "plot, story, storyline",
    "author, writer",
)
# These mean something else too, so they join only where the file has the other word as well.
_DOUBTFUL = {"server": ("waiter", "waitress")}
_DETERMINER = re.compile(r"^(?:the|a|an|my|our|your|their|this|these) (?=.)")
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
# A name that the model found, under the group that the user gave it.
Term = tuple[str, str | None]


class Aspect(NamedTuple):
    """A row of the page. A `general` one holds what fits no other row, and so is not ranked among them."""

    name: str
    terms: list[Term]
    general: bool


def _key(name: str) -> str:
    """The same for a term's plural, and whatever its hyphens, accents and side of the Atlantic."""
    words = re.split(r"[ -]", _DETERMINER.sub("", _ACCENT.sub("", unicodedata.normalize("NFD", name))))
    return re.sub(r"(?<=col|lav|ghb|dec)our", "or", "".join([*words[:-1], stem(words[-1])]))


def _joins(keys: set[str]) -> dict[str, str]:
    groups = [[_key(name) for name in line.split(", ")] for line in _SYNONYMS]
    joins = {key: group[0] for group in groups for key in group}
    return joins | {word: joins[cues[0]] for word, cues in _DOUBTFUL.items() if keys.intersection(cues)}


def merge(mentions: Iterable[Mention], *, synonyms: bool) -> list[Aspect]:
    """The rows, each with its terms, the commonest first. Without `synonyms`, only spellings of one term merge."""
    counts = Counter((mention.name, mention.group) for mention in mentions)
    keys = {name: _key(name) for name, group in counts if group is None}
    joins = _joins(set(keys.values())) if synonyms else {}
    rows: defaultdict[Term, list[Term]] = defaultdict(list)
    for name, group in sorted(counts, key=lambda term: (-counts[term], len(term[0]), term[0])):
        rows[joins.get(keys[name], keys[name]) if group is None else "", group].append((name, group))
    return [
        Aspect(group or terms[0][0] or "In general", terms, group == OTHER or not (group or terms[0][0]))
        for (_, group), terms in rows.items()
    ]
