"""The part of a text from which an aspect is judged.

A graph over a whole review for each of its aspects would cost quadratic time, and would let distant
sentences speak. So each aspect gets its own sentence, with the neighbours if that is a fragment.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse, Span

WHOLE_WORDS = 40
FRAGMENT_WORDS = 4
BLOCK_WORDS = 128
MARGIN_WORDS = 32
MAX_WORDS = BLOCK_WORDS + 2 * MARGIN_WORDS
PLACEHOLDER = "thing"
_STOPS = frozenset(".!?…。！？")


class Context(NamedTuple):
    """The makings of one graph.

    Attributes:
        parse: The words. Aspects with the same words share this object, and so one encoder pass.
        words: The range of the aspect's words in `parse`; (0, 0) for a NULL target.
        shift: The offset of `parse.text` in the whole text.
        windowed: Whether a sentence was too long, and only the part round the aspect is here.
    """

    parse: Parse
    words: Span
    shift: int = 0
    windowed: bool = False


def sentence_starts(parse: Parse) -> list[int]:
    """The first word of each sentence: no edge crosses there, and a stop or a line break comes before."""
    starts, furthest = [0], 0
    rightmost = list(range(len(parse)))
    for word, head in enumerate(parse.heads):
        if head >= 0:
            low, high = sorted((word, head))
            rightmost[low] = max(rightmost[low], high)
    for word, reach in enumerate(rightmost):
        if word > furthest:
            before = parse.text[parse.starts[max(word - 2, 0)] : parse.starts[word]]
            if "\n" in before or "<" in before or not _STOPS.isdisjoint(before + parse.words[word - 1]):
                starts.append(word)
        furthest = max(furthest, reach)
    return starts


def passages_of(parse: Parse) -> list[Span]:
    """The word ranges of the sentences, with any very long one in blocks."""
    bounds = [*(sentence_starts(parse) if parse.heads.count(-1) > 1 else [0]), len(parse)]
    return [
        (start, min(start + MAX_WORDS, last))
        for first, last in zip(bounds, bounds[1:], strict=False)
        for start in range(first, last, MAX_WORDS)
    ]


def is_fragment(parse: Parse, first: int, last: int) -> bool:
    """Whether a sentence is too slight to judge alone: a few words with no verb or adjective."""
    if last - first > 3 * FRAGMENT_WORDS:
        return False
    if sum(any(map(str.isalnum, word)) for word in parse.words[first:last]) > FRAGMENT_WORDS:
        return False
    asks = "?" in parse.words[last - 1]
    return asks or not any(tag.startswith(("V", "JJ", "ADJ", "AUX")) for tag in parse.tags[first:last])


def contexts_of(parse: Parse, spans: Sequence[Span | None], whole_words: int = WHOLE_WORDS) -> list[Context]:
    """The context of each span. A text of up to `whole_words` words is not split into sentences."""
    covers = [(0, 0) if span is None else parse.cover(span) for span in spans]
    if len(parse) <= whole_words or (len(parse) <= BLOCK_WORDS and parse.heads.count(-1) == 1):
        return [Context(parse, cover) for cover in covers]
    bounds = [*sentence_starts(parse), len(parse)]
    parts: dict[Span, Parse] = {}
    contexts = []
    for span, (start, end) in zip(spans, covers, strict=True):
        if span is None:
            contexts.append(Context(parse.cut(0, min(len(parse), MAX_WORDS)), (0, 0), 0, len(parse) > MAX_WORDS))
            continue
        if end - start > BLOCK_WORDS:
            raise InputError(f"The aspect at {span} has {end - start} words; the limit is {BLOCK_WORDS}. Shorten it.")
        low, high = bisect_right(bounds, start) - 1, bisect_right(bounds, end - 1)
        if is_fragment(parse, bounds[low], bounds[high]):
            # What follows a fragment answers it; only the last one of a text looks back.
            low, high = (low, high + 1) if high + 1 < len(bounds) else (max(low - 1, 0), high)
        first, last = bounds[low], bounds[high]
        windowed = last - first > MAX_WORDS
        if windowed:
            block = start - (start - first) % BLOCK_WORDS
            last = min(last, max(block + BLOCK_WORDS, end) + MARGIN_WORDS)
            first = max(first, block - MARGIN_WORDS)
        if (first, last) not in parts:
            parts[first, last] = parse.cut(first, last)
        part = parts[first, last]
        shift = 0 if part is parse else parse.starts[first]
        contexts.append(Context(part, (start - first, end - first), shift, windowed))
    return contexts


def with_placeholders(contexts: Sequence[Context], parser: Callable[[list[str]], list[Parse]]) -> list[Context]:
    """Parse each context again with one word in place of its aspect, as the SA-GCN paper does."""
    named = [i for i, context in enumerate(contexts) if context.words[1]]
    spans = [(c.parse.starts[c.words[0]], c.parse.ends[c.words[1] - 1]) for c in (contexts[i] for i in named)]
    filler = f" {PLACEHOLDER} "
    texts = [
        contexts[i].parse.text[:start] + filler + contexts[i].parse.text[end:]
        for i, (start, end) in zip(named, spans, strict=True)
    ]
    result = list(contexts)
    for i, (start, end), masked in zip(named, spans, parser(texts), strict=True):
        text, moved = contexts[i].parse.text, end - start - len(filler)
        word, _ = masked.cover((start + 1, start + 2))
        words = [*masked.words[:word], text[start:end], *masked.words[word + 1 :]]
        starts = [*masked.starts[:word], start, *(n + moved for n in masked.starts[word + 1 :])]
        ends = [*masked.ends[:word], end, *(n + moved for n in masked.ends[word + 1 :])]
        parse = Parse(words, masked.heads, masked.relations, masked.tags, text, starts, ends)
        result[i] = contexts[i]._replace(parse=parse, words=(word, word + 1))
    return result
