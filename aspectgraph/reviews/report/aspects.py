"""Which aspects share a row of the page."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable

from aspectgraph.reviews.report.reviews import GENERAL
from aspectgraph.text.inflections import stem

_DETERMINER = re.compile(r"^(?:the|a|an|my|our|your|their|this|these) (?=.)")
_OF_A_GROUP = re.compile(r"['’]s?\b|['’]$| (?:branch|store|shop|restaurant|location|hotel|office)$")
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_AFTER_THE_HEAD = re.compile(r" (?:of|in|on|at|for|with|to|from) .*")


def _key(name: str) -> str:
    """The same for a term's plural, and whatever its hyphens, accents and side of the Atlantic."""
    words = re.split(r"[ -]", _DETERMINER.sub("", _ACCENT.sub("", unicodedata.normalize("NFD", name))))
    return re.sub(r"(?<=col|lav|ghb|dec)our", "or", "".join([*words[:-1], stem(words[-1])]))


def rows_of(names: Iterable[str], *, by_head: bool = True, group_names: Iterable[str] = ()) -> dict[str, str]:
    """The name of each aspect's row, which is its commonest spelling.

    With `by_head`, "new update" joins "update" if that is an aspect too. What names no aspect is said in general, and
    so is what is said of a group that the page compares, such as a shop by its name.
    """
    counts = Counter(names)
    spellings = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name)):
        spellings[_key(name)].append(name)
    groups = {_key(_OF_A_GROUP.sub("", name.casefold())) for name in group_names} | {""}
    rows: dict[str, str] = {}
    for key, same in spellings.items():
        head = _key(_AFTER_THE_HEAD.sub("", same[0]).rpartition(" ")[2])
        row = spellings[head if by_head and head and head in spellings else key][0]
        rows |= {name: GENERAL if _key(_OF_A_GROUP.sub("", name)) in groups else row for name in same}
    return rows
