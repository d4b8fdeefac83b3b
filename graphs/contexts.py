"""The part of a text from which an aspect is classified.

A graph over a whole review for each of its aspects would cost quadratic time, and would let distant
sentences speak. So each aspect gets its own sentence, with the neighbours if that is a fragment.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Parse, Span, check_cover

# The range of words of a NULL target, which the text doesn't name.
NULL = (0, 0)
MAX_UNSPLIT_WORDS = 40  # By default, only a longer text is split into sentences.
# A fragment has at most so many words, and so many tokens with its punctuation.
FRAGMENT_WORDS, MAX_FRAGMENT_TOKENS = 4, 12
# A very long sentence is read in windows: the block that holds the aspect, with a margin on either side.
BLOCK_WORDS = 128
MARGIN_WORDS = 32
MAX_WORDS = BLOCK_WORDS + 2 * MARGIN_WORDS
PLACEHOLDER = "thing"
_STOPS = frozenset(".!?…。！？")


class Context(NamedTuple):
    """The words from which one graph is built, and the aspect's place among them.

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
    """The first word of each sentence: no edge crosses there, and a full stop or a line break comes before."""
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


def in_blocks(bounds: Sequence[int]) -> list[Span]:
    """The word ranges between consecutive `bounds`, with any very long one cut into blocks."""
    return [
        (start, min(start + MAX_WORDS, last))
        for first, last in pairwise(bounds)
        for start in range(first, last, MAX_WORDS)
    ]


def passages_of(parse: Parse) -> list[Span]:
    """The word ranges of a parse's sentences, with any very long one in blocks."""
    return in_blocks([*(sentence_starts(parse) if parse.heads.count(-1) > 1 else [0]), len(parse)])


def _is_fragment(words: Sequence[str], tags: Iterable[str]) -> bool:
    """Whether a sentence is too slight to classify alone: a few words with no verb or adjective, or that ask."""
    if "?" not in words[-1] and any(tag.startswith(("V", "JJ", "ADJ", "AUX")) for tag in tags):
        return False
    return sum(any(map(str.isalnum, word)) for word in words) <= FRAGMENT_WORDS


def check_aspect(span: Span, first: int, last: int) -> None:
    """Raise unless the words that `span` touches, from `first` up to `last`, can be an aspect."""
    check_cover(span, first, last)
    if last - first > BLOCK_WORDS:
        raise InputError(f"The aspect at {span} has {last - first} words; the limit is {BLOCK_WORDS}. Shorten it.")


def null_context(first: int, last: int) -> tuple[int, int, bool]:
    """What `context_range` gives, for a NULL target of the text that has these words: the text, or its opening."""
    return first, min(last, first + MAX_WORDS), last - first > MAX_WORDS


def context_range(words: Sequence[str], tags: Any, bounds: Any, start: int, end: int) -> tuple[int, int, bool]:
    """The first word of an aspect's context, the word after its last, and whether that cuts a sentence short.

    Args:
        words: The words, of one text or of several.
        tags: Their parts of speech, as a list or an array.
        bounds: Where each sentence of the aspect's text starts and where the last ends, likewise.
        start: The aspect's first word.
        end: The word after its last.
    """
    low, high = bisect_right(bounds, start) - 1, bisect_right(bounds, end - 1)
    own = slice(bounds[low], bounds[high])
    if own.stop - own.start <= MAX_FRAGMENT_TOKENS and _is_fragment(words[own], tags[own]):
        # What follows a fragment answers it; only the last one of a text looks back.
        low, high = (low, high + 1) if high + 1 < len(bounds) else (max(low - 1, 0), high)
    first, last = int(bounds[low]), int(bounds[high])
    if last - first <= MAX_WORDS:
        return first, last, False
    block = start - (start - first) % BLOCK_WORDS
    return max(first, block - MARGIN_WORDS), min(last, max(block + BLOCK_WORDS, end) + MARGIN_WORDS), True


def contexts_of(parse: Parse, spans: Sequence[Span | None], whole_words: int = MAX_UNSPLIT_WORDS) -> list[Context]:
    """The context of each span. A text of up to `whole_words` words is not split into sentences."""
    covers = [NULL if span is None else parse.cover(span) for span in spans]
    if len(parse) <= whole_words or (len(parse) <= BLOCK_WORDS and parse.heads.count(-1) == 1):
        return [Context(parse, cover) for cover in covers]
    bounds, cut = [*sentence_starts(parse), len(parse)], cache(parse.cut)
    contexts = []
    for span, (start, end) in zip(spans, covers, strict=True):
        if span is None:
            first, last, windowed = null_context(0, len(parse))
        else:
            check_aspect(span, start, end)
            first, last, windowed = context_range(parse.words, parse.tags, bounds, start, end)
        part = cut(first, last)
        contexts.append(
            Context(part, (start - first, end - first), 0 if part is parse else parse.starts[first], windowed)
        )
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
