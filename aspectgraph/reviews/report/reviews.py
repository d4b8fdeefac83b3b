"""What the page needs to know of a review, and how that follows from the model's predictions."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, TypeVar

from aspectgraph.graphs.examples import Span
from aspectgraph.inference.predictions import Prediction
from aspectgraph.reviews.report.contacts import MASK
from aspectgraph.reviews.rows import DIGITS
from aspectgraph.reviews.statuses import UNREAD
from aspectgraph.tables.answers import sentence_spans
from aspectgraph.text.preparation import prepare

GENERAL = "In general"
T = TypeVar("T")
Mask = Callable[[str], str]
_LONGEST_PHRASE, _MOST_AROUND = 60, 300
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
        group: Its problem, topic or group of synonyms; `GENERAL` for a bare verdict; `None` if it fits no group.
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

    def identity(self) -> tuple[Span, Span, Span, str, float]:
        """What tells it from the review's other mentions, whatever its group. They are sorted by this."""
        return self.quote, self.aspect or (0, 0), self.opinion or (0, 0), self.label, self.confidence

    def moved(self, shift: int) -> "Mention":
        if not shift:
            return self
        quote, aspect, opinion = self.quote, self.aspect, self.opinion
        return self._replace(
            quote=(quote[0] + shift, quote[1] + shift),
            aspect=aspect and (aspect[0] + shift, aspect[1] + shift),
            opinion=opinion and (opinion[0] + shift, opinion[1] + shift),
        )


class Review(NamedTuple):
    """`source` tells a reader where in the file to find it, and `status` is as in `predict`'s output."""

    source: str
    text: str
    status: str
    mentions: list[Mention]


def _plain(words: str) -> str:
    return prepare(words).text.lower().strip(' .,;:!?"“”') or words.strip()


def _opinion(text: str, found: Prediction) -> Span | None:
    """The model's opinion phrase, or failing that its heaviest word of substance. A mere mention has neither."""
    if found.opinion is not None:
        return found.opinion.start, found.opinion.end
    for word in found.evidence if found.label != "neutral" else ():
        if word.weight < found.evidence[0].weight / 2:
            break
        if not _FILLER.fullmatch(word.text.lower()) and word.text[:1].isalpha():
            near = _PHRASE.finditer(text, max(found.context[0], word.start - 40), found.context[1])
            return next((match.span() for match in near if match.end() >= word.end), (word.start, word.end))
    return None


def _quote(text: str, sentences: Sequence[Span], spans: Sequence[Span]) -> Span:
    """The sentences that hold the spans. Of a very long one, only the words round them."""
    start, end = min(span[0] for span in spans), max(span[1] for span in spans)
    low, high = start, end
    if sentences:
        first, last = (max(bisect_right(sentences, (offset, len(text))) - 1, 0) for offset in (start, end - 1))
        low, high = min(sentences[first][0], start), max(sentences[last][1], end)
    if start - low > _MOST_AROUND:
        low = text.find(" ", start - _MOST_AROUND, start) + 1 or start
    if high - end > _MOST_AROUND:
        high = max(text.rfind(" ", end, end + _MOST_AROUND), end)
    return low, high


def _mention(text: str, sentences: Sequence[Span], found: Prediction) -> Mention:
    aspect = None if found.start is None or found.end is None else (found.start, found.end)
    opinion = _opinion(text, found)
    phrase = _plain(text[slice(*opinion)]) if opinion and opinion[1] - opinion[0] <= _LONGEST_PHRASE else ""
    name = _plain(text[slice(*aspect)]) if aspect and MASK not in text[slice(*aspect)] else ""
    quote = _quote(text, sentences, [span for span in (aspect, opinion) if span] or [(0, len(text))])
    return Mention(name, found.group, found.label, round(found.confidence, DIGITS), phrase, quote, aspect, opinion)


def review_of(text: str, status: str, predictions: Sequence[Prediction], mask: Mask = str) -> Review:
    """A mention for each prediction. All that the page quotes or counts is cut from the masked text.

    It uses only what a file of answers holds, so that those make the same page as the reviews do.
    """
    sentences, shown = sentence_spans(text) if predictions else [], mask(text)
    return Review("", shown, status, [_mention(shown, sentences, found) for found in predictions])


@lru_cache(200_000)
def _shared(value: T) -> T:
    return value


def compact(review: Review) -> Review:
    """The review with one object for equal words and spans in all reviews, which halves a large file's memory."""
    mentions = [
        Mention(*(field if isinstance(field, float) else _shared(field) for field in mention))  # type: ignore[arg-type]
        for mention in review.mentions
    ]
    return review._replace(mentions=mentions)


def mentions_by_part(parts: Sequence[Review]) -> list[list[Mention]]:
    """Each part's mentions, with their offsets in the text that `joined` makes."""
    shifts, length = {}, 0
    for text in dict.fromkeys(part.text for part in parts if part.text.strip()):
        shifts[text], length = length, length + len(text) + 1
    return [[mention.moved(shifts.get(part.text, 0)) for mention in part.mentions] for part in parts]


def joined(parts: Sequence[Review]) -> Review:
    """One review from the texts of several columns, or from several rows that have the same text."""
    text = "\n".join(dict.fromkeys(part.text for part in parts if part.text.strip()))
    mentions = sorted(dict.fromkeys(chain(*mentions_by_part(parts))), key=Mention.identity)
    # It was read if any of its texts was.
    best = min(
        parts, key=lambda part: (not part.mentions, part.status.partition(":")[0] in UNREAD, not part.text.strip())
    )
    return Review(parts[0].source, text, best.status, mentions)
