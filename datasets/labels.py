"""One spelling for each label."""

import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from aspectgraph.graphs.examples import CONFLICT, Aspect, Example
from aspectgraph.graphs.vocabulary import SENTIMENTS

_KNOWN = {name: name for name in (*SENTIMENTS, CONFLICT)} | {name[:3]: name for name in SENTIMENTS}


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


def label_names(examples: Iterable[Example]) -> list[str]:
    """The labels in use: in numeric order if all are numbers, else alphabetical, as the sentiments are."""
    names = {str(aspect.label) for example in examples for aspect in example.aspects if aspect.is_graded}
    try:
        return sorted(sorted(names), key=float)
    except ValueError:
        return sorted(names)
