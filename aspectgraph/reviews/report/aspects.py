"""Which mentions share a row of the page."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from aspectgraph.reviews.report.reviews import Mention
from aspectgraph.reviews.topics import OTHER
from aspectgraph.text.inflections import stem

# Model-written. Embeddings can't do this safely: their nearest pairs include lunch and dinner, check-in and check-out.
_SYNONYMS = (
    "staff, waiter, waitress, waitstaff, waiting staff, staff member, employee, personnel",
    "price, pricing, cost, price tag, price point",
    "value, value for money",
    "atmosphere, ambience, ambiance, vibe",
    "decor, decoration, interior design",
    "portion, portion size, serving size",
    "delivery, shipping, shipment",
    "customer service, customer support, customer care, support team, support staff, tech support, technical support, "
    "help desk, customer service team",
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
_DOUBTFUL = {"server": ("waiter", "waitress"), "support": ("customer service", "customer support", "support team")}
_DETERMINER = re.compile(r"^(?:the|a|an|my|our|your|their|this|these) (?=.)")
_OF_A_GROUP = re.compile(r"['’]s?\b|['’]$| (?:branch|store|shop|restaurant|location|hotel|office)$")
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
# A name that the model found, under the group that the user gave it.
Term = tuple[str, str | None]


class AspectRow(NamedTuple):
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
    return joins | {
        word: joins[_key(cues[0])] for word, cues in _DOUBTFUL.items() if keys.intersection(map(_key, cues))
    }


def merge(mentions: Iterable[Mention], *, synonyms: bool, group_names: Iterable[str] = ()) -> list[AspectRow]:
    """The rows, each with its terms, the commonest first. Without `synonyms`, only spellings of one term merge.

    What is said of a group that the page compares, such as a shop by its name, is said of it in general.
    """
    counts = Counter((mention.name, mention.group) for mention in mentions)
    keys = {name: _key(name) for name, group in counts if group is None}
    joins = _joins(set(keys.values())) if synonyms else {}
    groups = {_key(_OF_A_GROUP.sub("", name.casefold())) for name in group_names} - {""}
    general = {name for name, _ in counts if name and _key(_OF_A_GROUP.sub("", name)) in groups}
    rows: defaultdict[Term, list[Term]] = defaultdict(list)
    for name, group in sorted(counts, key=lambda term: (-counts[term], len(term[0]), term[0])):
        if name in general:
            rows["", group and OTHER].append((name, group))
        else:
            rows[joins.get(keys[name], keys[name]) if group is None else "", group].append((name, group))
    return [
        AspectRow(group or (terms[0][0] if key else "In general"), terms, group == OTHER or not (group or key))
        for (key, group), terms in rows.items()
    ]
