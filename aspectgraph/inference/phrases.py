"""From the words' weights to what a prediction quotes."""

from aspectgraph.graphs.contexts import Context
from aspectgraph.graphs.examples import Parse
from aspectgraph.inference.predictions import Evidence

# Shares of the heaviest word's weight: below the first a word is no evidence, and below the second it ends a phrase.
_NEGLIGIBLE, _IN_PHRASE = 0.05, 0.3
_NEGATIONS = frozenset(["not", "n't", "never", "no", "hardly"])
_MOST_BETWEEN = 2


def _is_word(word: str) -> bool:
    return word.isalnum() or any(map(str.isalnum, word))


def evidence_of(context: Context, weights: list[float], count: int | None) -> list[Evidence]:
    """The heaviest words that were typed, heaviest first."""
    parse, shift = context.parse, context.shift
    found: list[Evidence] = []
    for word in sorted(range(len(weights)), key=weights.__getitem__, reverse=True):
        if len(found) == count or not weights[word] > 0 or (found and weights[word] < _NEGLIGIBLE * found[0].weight):
            break
        if not parse.is_added(word):
            start, end = parse.starts[word], parse.ends[word]
            found.append(Evidence(parse.text[start:end], start + shift, end + shift, weights[word]))
    return found


def _with_negation(parse: Parse, first: int, aspect: range) -> int:
    """Where a phrase starts once it has the "not" just before it, without which it would say the opposite."""
    for word in range(first - 1, max(first - _MOST_BETWEEN - 2, -1), -1):
        if parse.words[word].lower() in _NEGATIONS:
            is_only = parse.words[word + 1].lower() in ("only", "just")
            return first if is_only else word
        if word in aspect or parse.tags[word] not in ("RB", "DT", "VB", "VBN"):
            break
    return first


def opinion_of(context: Context, weights: list[float], least: float) -> Evidence | None:
    """The run of heavy words round the heaviest, if that one weighs at `least` so much."""
    parse, words = context.parse, context.parse.words
    peak = max((word for word in range(len(words)) if _is_word(words[word])), key=weights.__getitem__, default=None)
    if peak is None or not weights[peak] > least:
        return None
    first = last = peak
    while first and weights[first - 1] >= _IN_PHRASE * weights[peak]:
        first -= 1
    while last + 1 < len(words) and weights[last + 1] >= _IN_PHRASE * weights[peak]:
        last += 1
    while not _is_word(words[first]):
        first += 1
    while not _is_word(words[last]):
        last -= 1
    first = _with_negation(parse, first, range(*context.words))
    if first and words[first].lower() in ("n't", "not") and parse.ends[first - 1] >= parse.starts[first]:
        first -= 1  # The whole of "wasn't" or "cannot".
    start, end = parse.starts[first], parse.ends[last]
    return Evidence(parse.text[start:end], start + context.shift, end + context.shift, weights[peak])
