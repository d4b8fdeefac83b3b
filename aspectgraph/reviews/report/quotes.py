"""Which of the file's words go into the page."""

import json
import random
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from aspectgraph.reviews.report.reviews import Review

# Seven numbers of up to four bytes, in base 64.
_BYTES_PER_MENTION = 38


class Excerpt(NamedTuple):
    """A review's text as the page holds it. Each mention has a row of `marks`: its quote, aspect and opinion."""

    text: str
    marks: list[list[int]]


def as_json(value: object) -> str:
    """JSON that is safe inside a script element, which nothing but a `<` can end."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def excerpt_of(review: Review, *, quotes_only: bool) -> Excerpt:
    quotes = [mention.quote for mention in review.mentions]
    pieces = dict.fromkeys(quotes) if quotes_only else {(0, len(review.text)): None}
    # JavaScript counts an emoji as two characters.
    before = [0]
    for character in "" if review.text.isascii() else review.text:
        before.append(before[-1] + 1 + (character > "\uffff"))
    place = before if len(before) > 1 else range(len(review.text) + 1)
    shifts, length = {}, 0
    for start, end in pieces:
        shifts[start, end] = length - place[start]
        length += place[end] - place[start] + 1
    marks = []
    for mention in review.mentions:
        nowhere = (mention.quote[0],) * 2
        offsets = (*mention.quote, *(mention.aspect or nowhere), *(mention.opinion or nowhere))
        marks.append([place[offset] + (shifts[mention.quote] if quotes_only else 0) for offset in offsets])
    return Excerpt("\n".join(review.text[start:end] for start, end in pieces), marks)


def choose(
    reviews: Sequence[Review], kinds: Sequence[Sequence[Hashable]], room: int, *, quotes_only: bool
) -> dict[int, Excerpt]:
    """The excerpts of as many reviews as fit in `room` bytes, by the reviews' positions.

    `kinds` has each mention's group and label. The draw is random within a kind, and a kind gets reviews in
    proportion to the square root of its size: common complaints get the most quotes, but rare ones get some.
    """
    order = [i for i, review in enumerate(reviews) if review.mentions or (review.text.strip() and not quotes_only)]
    random.Random(0).shuffle(order)
    sizes = Counter(kind for i in order for kind in set(kinds[i]) or {None})
    drawn: Counter[Hashable] = Counter()
    turns = {}
    for i in order:
        drawn.update(own := set(kinds[i]) or {None})
        turns[i] = min(drawn[kind] ** 2 / sizes[kind] for kind in own)
    chosen = {}
    for i in sorted(order, key=turns.__getitem__):
        if len(reviews[i].source) + _BYTES_PER_MENTION * len(kinds[i]) > room:
            continue
        excerpt = excerpt_of(reviews[i], quotes_only=quotes_only)
        size = len(as_json([excerpt.text, reviews[i].source]).encode(errors="replace"))
        if (size := size + _BYTES_PER_MENTION * len(kinds[i]) + 6) <= room:
            chosen[i], room = excerpt, room - size
    return dict(sorted(chosen.items()))
