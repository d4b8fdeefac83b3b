"""Bare items under an English heading that gives their verdict, such as "Cons:" or "What should we improve?"."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from aspectgraph.text.preparation import prepare

_HEADINGS = {
    "positive": re.compile(
        r"\b(?:pros|likes|upsides?|advantages|positives?|strengths|the good|(?:did|do|does|went) (?:we do )?well)\b"
        r"|\bwhat (?:(?:did|do) you (?:like|love|enjoy)\b(?!.*\bleast)|was good)"
    ),
    "negative": re.compile(
        r"\b(?:cons|dislike[sd]?|downsides?|disadvantages|drawbacks|negatives?|weaknesses|the bad|went wrong"
        r"|(?:we|could be|should be|areas? (?:to|for|of)|do to|things to|what to|needs?) improve(?:d|ments?)?"
        r"|(?:do|done|could be) better|(?:not|didn't|don't)(?: you)? like|(?:like|enjoy)\b.*\bleast)\b"
        r"|^(?:suggested )?improvements?$"
    ),
}
# What may follow a heading in the text as it was given, markup included.
_MARK = re.compile(r"[:?\n<\[\\-](?<![^sS ]-)")
# In prepared text: a heading, or a sentence, which ends at a stop.
_PART = re.compile(
    r"(?P<heading>(?:[^.!?:]{1,80}(?::(?!\w)|\?))|(?i:pros|cons)(?: ?\.| ?-|:))|(?:[^.!?]|\.(?=\w))+[.!?]*"
)
_WORDS = re.compile(r"\w(?:.*\w)?")
_BLANK_LINE = re.compile(r"\n\s*\n")
_SEPARATOR = re.compile(r"[,;](?: and)?| (?:and|&) ")
_WORD = r"[A-Za-z][\w'/-]+"
_WISH = r"(?:more|less|fewer|better|faster|quicker|cheaper|bigger|larger|lower|higher|longer|shorter|cleaner|softer)"
_ITEM = re.compile(
    rf"(?i)[-*• ]*(?:(?:the|an?|my|our|your|their|its) )?(?P<wish>{_WISH} )?"
    rf"(?P<thing>{_WORD}(?: {_WORD})?(?: of {_WORD})?)[ .!]*"
)
# With one of these, a few words say something of their own, or nothing at all.
_NOT_A_THING = re.compile(
    r"\b(?:i|we|it|you|they|he|she|me|us|them|this|that|is|are|was|were|be|has|have|had|do|does|did|can|could|will"
    r"|would|keep|get|make|see|need|needs|not?|n/a|na|nil|nope|none|yes|never|\w*thing|every\w*|all|any|as|at|in|on|to"
    r"|for|with|but|etc|so|very|too|just|only|much|more|less|well|overall|thanks?|please|ok|okay|done|same|above"
    r"|sorry|little|bit|go|stop|sooner|pleasant|modern|cozy|cosy|comfy|supportive|large|big|huge|safe|superb|unsure"
    r"|prompt|top|first|satisf\w+|because|been|being|faster|quicker"
    r"|good|great|nice|fine|best|better|kind|happy|excellent|perfect|brilliant|fantastic|amazing|awesome|caring|love"
    r"|fast|quick|easy|clean|fun|cheap|polite|professional|efficient|quiet|convenient|expensive|noisy|dirty|loud|heavy"
    r"|bad|poor|slow|cold|rude|small|worst|\w+(?:ful|ous|less|[ai]ble|[^ibp]ly|[^e]ed|n't))\b",
    re.IGNORECASE,
)


class Item(NamedTuple):
    """The offsets of a thing that is only named, and the label that its heading gives it.

    Attributes:
        is_wish: Whether a word such as "more" or "faster" stands before it.
    """

    start: int
    end: int
    verdict: str
    is_wish: bool


def verdict_of(heading: str) -> str | None:
    """The label of what stands under a heading or a column's name, if it has one and only one."""
    words = " ".join(re.findall(r"[a-z']+", heading.lower().replace("’", "'")))
    found = [label for label, pattern in _HEADINGS.items() if pattern.search(words)]
    is_heading = len(words.split()) <= 3 or re.search(r"\b(?:what|how|which|where|anything|please)\b", words)
    return found[0] if len(found) == 1 and is_heading and not re.match(r"no\b", words) else None


def is_heading(sentence: str) -> bool:
    """Whether a sentence is only a heading with a verdict. A question may be the writer's own remark, so is none."""
    words = prepare(sentence).text
    return bool(re.fullmatch(r"(?i)[^.!?:]+:|(?:pros|cons)\W*", words) and verdict_of(words))


def may_have_heading(text: str) -> bool:
    """A quick look, which spares most texts a second preparation."""
    before = (text[max(mark.start() - 60, 0) : mark.start()].lower() for mark in _MARK.finditer(text))
    return any(pattern.search(words) for words in before for pattern in _HEADINGS.values())


def _things(text: str, start: int, end: int) -> list[re.Match[str]]:
    """The things in a sentence, if it is nothing but a list of them."""
    cuts = [start, *(edge for cut in _SEPARATOR.finditer(text, start, end) for edge in cut.span()), end]
    found = [
        _ITEM.fullmatch(text, first, last) for first, last in zip(cuts[::2], cuts[1::2], strict=True) if last > first
    ]
    things = [item for item in found if item and not _NOT_A_THING.search(item["thing"])]
    return things if len(things) == len(found) else []


def bare_items(text: str, verdict: str | None = None) -> list[Item]:
    """The items under each heading of a text. `verdict` is that of a heading outside it, such as its column's name.

    A list ends at the next heading, at a blank line, and at anything but things that is not on a line of its own.
    """
    prepared = prepare(text)

    def given(spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        starts, ends = prepared.given([start for start, _ in spans], [end for _, end in spans])
        return zip(starts.tolist(), ends.tolist(), strict=True)

    lines = pairwise([0, *prepared.breaks, len(prepared.text)])
    parts = [part for first, last in lines for part in _PART.finditer(prepared.text, first, last)]
    worded = [(part, words) for part in parts if (words := _WORDS.search(prepared.text, *part.span()))]
    found: list[tuple[re.Match[str], str]] = []
    last_entry = None  # Where the list's last entry ends, in the text as it was given.
    for (part, _), (start, end) in zip(worded, given([words.span() for _, words in worded]), strict=True):
        if part["heading"]:
            verdict, last_entry = verdict_of(part[0]), None
        elif verdict:
            things = _things(prepared.text, *part.span())
            is_a_line = part.start() == part.pos and part.end() >= part.endpos - 1
            if (last_entry and _BLANK_LINE.search(text, last_entry, start)) or not (things or is_a_line):
                verdict = None
            else:
                found += [(thing, verdict) for thing in things]
            last_entry = end
    spans = given([thing.span("thing") for thing, _ in found])
    return [Item(*span, label, bool(thing["wish"])) for (thing, label), span in zip(found, spans, strict=True)]
