"""What the page needs to know of a review, and how that follows from the model's predictions."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from aspectgraph.graphs.examples import Span
from aspectgraph.inference.predictions import Prediction
from aspectgraph.reviews.statuses import UNREAD
from aspectgraph.text.preparation import prepare

_LONGEST_PHRASE = 60
_FILLER = re.compile(
    "an?|the|and|but|or|of|to|in|on|at|for|with|its?|i|we|my|our|this|that|any|very|so|really"
    "|is|are|was|were|be|been|have|has|had|do|does|did"
)
# Evidence comes word by word, and "good" would be a strange complaint without its "not", as "too" would alone.
_PHRASE = re.compile(
    r"(?:(?:not|never|no|too|\w*n['’]t) (?:(?:very|so|too|really|that|as|at all|the|a) )?)?[\w'’-]+", re.IGNORECASE
)


class Mention(NamedTuple):
    """One opinion in a review. The spans are offsets in the review's text.

    Attributes:
        name: The aspect in lower case; empty if the opinion names none.
        group: Its topic or group of synonyms, if the user gave any.
        phrase: The opinion's words in lower case, as they are counted; empty if there are none.
    """

    name: str
    group: str | None
    label: str
    confidence: float
    phrase: str
    quote: Span
    aspect: Span | None
    opinion: Span | None


class Review(NamedTuple):
    """`source` tells a reader where in the file to find it, and `status` is as in `predict`'s output."""

    source: str
    text: str
    status: str
    mentions: list[Mention]


def _plain(words: str) -> str:
    return prepare(words).text.lower().strip(' .,;:!?"“”') or words.strip()


def _opinion(text: str, found: Prediction) -> Span | None:
    """The model's opinion phrase, or failing that its heaviest word of substance."""
    if found.opinion is not None:
        return found.opinion.start, found.opinion.end
    for word in found.evidence:
        if word.weight < found.evidence[0].weight / 2:
            break
        if not _FILLER.fullmatch(word.text.lower()) and word.text[:1].isalpha():
            near = _PHRASE.finditer(text, max(found.context[0], word.start - 40), found.context[1])
            return next((match.span() for match in near if match.end() >= word.end), (word.start, word.end))
    return None


def mention_of(text: str, found: Prediction) -> Mention:
    aspect = None if found.start is None or found.end is None else (found.start, found.end)
    opinion = _opinion(text, found)
    phrase = _plain(text[slice(*opinion)]) if opinion and opinion[1] - opinion[0] <= _LONGEST_PHRASE else ""
    edges = [*found.context, *(aspect or ()), *(opinion or ())]
    name = _plain(text[slice(*aspect)]) if aspect else ""
    return Mention(name, found.group, found.label, found.confidence, phrase, (min(edges), max(edges)), aspect, opinion)


def joined(parts: Sequence[Review]) -> Review:
    """One review from the texts of several columns, or from several rows that have the same text."""
    if len(parts) == 1:
        return parts[0]
    shifts, length = {}, 0
    for text in dict.fromkeys(part.text for part in parts if part.text.strip()):
        shifts[text], length = length, length + len(text) + 1

    def moved(span: Any, shift: int) -> Any:
        return span and (span[0] + shift, span[1] + shift)

    mentions = [
        one._replace(**{name: moved(getattr(one, name), shifts[part.text]) for name in ("quote", "aspect", "opinion")})
        for part in parts
        for one in part.mentions
    ]
    # It was read if any of its texts was.
    best = min(
        parts, key=lambda part: (not part.mentions, part.status.partition(":")[0] in UNREAD, not part.text.strip())
    )
    return Review(parts[0].source, "\n".join(shifts), best.status, list(dict.fromkeys(mentions)))
