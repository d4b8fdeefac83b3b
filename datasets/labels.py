"""One spelling for each label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from aspectgraph.graphs.examples import CONFLICT, Aspect, Example
from aspectgraph.graphs.vocabulary import SENTIMENTS

_KNOWN = {name: name for name in (*SENTIMENTS, CONFLICT)} | {name[:3]: name for name in SENTIMENTS}
# "4 stars" is no slip for "5 stars", nor "grade B" for "grade A".
_NUMBERED = re.compile(r"\d|[ _-]\w$")
_COMMONER_BY, _FEWEST_OF_A_NEW_LABEL = 5, 3


def unify_labels(examples: Iterable[Example], known: Iterable[str] = ()) -> list[Example]:
    """Merge labels that differ in case or spacing, under a `known` spelling or else the first one."""
    spellings = _KNOWN | {name.casefold(): name for name in known}

    def unified(label: str | None) -> str | None:
        label = " ".join((label or "").split())
        # A sentiment is also known with a stop after it, or in full-width letters.
        plain = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        key = plain if plain in _KNOWN and label.casefold() not in spellings else label.casefold()
        return spellings.setdefault(key, label) or None

    def relabelled(aspect: Aspect) -> Aspect:
        opinions = tuple(opinion._replace(label=unified(opinion.label)) for opinion in aspect.opinions)
        return replace(aspect, label=unified(aspect.label), opinions=opinions)

    return [replace(example, aspects=tuple(map(relabelled, example.aspects))) for example in examples]


def mistyped_labels(examples: Iterable[Example], known: Sequence[str]) -> dict[str, str]:
    """Each label that a slip would make a class of its own, with what to say of it. `known` are a model's labels."""
    counts = Counter(str(aspect.label) for example in examples for aspect in example.aspects if aspect.is_graded)
    sound, slips = [*known, *SENTIMENTS], {}
    mostly_known = 2 * sum(counts[label] for label in known) > counts.total()
    for label in (label for label in counts if label not in sound):
        commoner = [other for other in counts if counts[other] >= _COMMONER_BY * counts[label]]
        near = [other for other in commoner + sound if abs(len(other) - len(label)) <= 1]  # "unhappy" is not "happy".
        if not _NUMBERED.search(label) and (meant := get_close_matches(label, near, 1, 0.74)):
            slips[label] = (
                f"The label {label!r} looks like a typo for {meant[0]!r}. "
                "Correct it, or, if it is a class of its own, give it a name that differs more."
            )
        elif mostly_known and counts[label] < _FEWEST_OF_A_NEW_LABEL:
            slips[label] = (
                f"The label {label!r} is none of the model's: {', '.join(known)}. "
                f"Correct it, or, if it is a new class, give it {_FEWEST_OF_A_NEW_LABEL} aspects or more."
            )
    return slips


def label_names(examples: Iterable[Example]) -> list[str]:
    """The labels in use: in numeric order if all are numbers, else alphabetical, as the sentiments are."""
    names = {str(aspect.label) for example in examples for aspect in example.aspects if aspect.is_graded}
    try:
        return sorted(sorted(names), key=float)
    except ValueError:
        return sorted(names)
