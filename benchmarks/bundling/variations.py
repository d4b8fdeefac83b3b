"""Sentences made by rule from real ones, to teach what the benchmarks have too little of."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from aspectgraph.datasets.corpus import parse_of
from aspectgraph.graphs.examples import Aspect, Example, Span
from aspectgraph.training.teaching import unlabelled

_FRAGMENTS = (
    "{adjective} {term}.",
    "{adjective} {term}!",
    "{term} {adjective}.",
    "{term}: {adjective}.",
    "the {term}? {Adjective}.",
    "the {term} is {adjective}.",
    "the {term} was {adjective}.",
    "the {term} was not {adjective}.",
    "the {term} isn't {adjective}.",
)
_DEGREES = ("",) * 8 + ("very ", "really ", "too ", "a bit ", "so ", "pretty ")
_JOINTS = (", but ", " but ", ", and ", " and ", ", ", ", although ", ", though ", "; ", " - ", ", while ")


def _spans(example: Example) -> list[Span]:
    return [aspect.span for aspect in example.aspects if aspect.span]


def _is_free(example: Example, word: int) -> bool:
    parse = parse_of(example)
    return all(parse.ends[word] <= start or end <= parse.starts[word] for start, end in _spans(example))


def other_nouns(examples: Sequence[Example], rng: Random) -> Iterator[Example]:
    """Each sentence with a subject or object as its aspect. Off its own domains, the tagger finds few."""
    for example in examples:
        parse = parse_of(example)
        roles = ("nsubj", "nsubjpass", "dobj", "attr", "ROOT")
        nouns = [i for i, tag in enumerate(parse.tags) if tag in ("NN", "NNS") and parse.relations[i] in roles]
        if nouns := [noun for noun in nouns if _is_free(example, noun)]:
            first = last = rng.choice(nouns)
            while first and parse.relations[first - 1] == "compound":
                first -= 1
            yield replace(example, aspects=(unlabelled((parse.starts[first], parse.ends[last])),))


class Variations:
    """Draws its adjectives from those that `corpus` predicates of something, which mostly judge it."""

    def __init__(self, corpus: Sequence[Example], rng: Random) -> None:
        words = (pair for p in map(parse_of, corpus) for pair in zip(p.words, p.relations, p.tags, strict=True))
        counts = Counter(w.lower() for w, relation, tag in words if (relation, tag) == ("acomp", "JJ") and w.isalpha())
        # The square root lets rare words be seen too.
        self.adjectives = [word for word, count in counts.items() for _ in range(round(math.sqrt(count)))]
        self.rng = rng

    def _edit(self, example: Example, word: int) -> str | None:
        parse, rng = parse_of(example), self.rng
        text, tag, relation = parse.words[word], parse.tags[word], parse.relations[word]
        if relation == "neg":
            return None if parse.words[word - 1].lower() in ("ca", "wo") else ""
        if tag == "JJ" and relation in ("acomp", "amod", "conj", "oprd"):
            return rng.choice(self.adjectives)
        if any(r == "neg" and parse.heads[i] == word for i, r in enumerate(parse.relations)):
            return None
        if text in ("is", "are", "was", "were") and relation != "aux":
            return text + rng.choice((" not", "n't"))
        if relation == "ROOT" and text.isalpha() and word:
            return {"VBP": f"don't {text}", "VBZ": f"never {text}", "VBD": f"never {text}"}.get(tag)
        return None

    def edited(self, examples: Sequence[Example]) -> Iterator[Example]:
        """Each sentence with one adjective changed, or one negation added or removed."""
        for example in examples:
            parse = parse_of(example)
            edits = [(word, self._edit(example, word)) for word in range(len(parse)) if _is_free(example, word)]
            if _spans(example) and (edits := [edit for edit in edits if edit[1] is not None]):
                word, new = self.rng.choice(edits)
                start, end = parse.starts[word] if new else parse.ends[word - 1] if word else 0, parse.ends[word]
                moved = len(new) - (end - start)
                spans = [(a + moved, b + moved) if a >= end else (a, b) for a, b in _spans(example)]
                yield Example(example.text[:start] + new + example.text[end:], tuple(map(unlabelled, spans)))

    def fragments(self, examples: Sequence[Example], count: int) -> Iterator[Example]:
        """Remarks of a few words, such as "Lovely staff.", about the aspects of `examples`."""
        terms = [example.text[start:end].lower() for example in examples for start, end in _spans(example)]
        for term in self.rng.choices([term for term in terms if term.isascii()], k=count):
            adjective = self.rng.choice(_DEGREES) + self.rng.choice(self.adjectives)
            form = self.rng.choice(_FRAGMENTS)
            parts = (
                part.format(adjective=adjective, Adjective=adjective.capitalize()) for part in form.split("{term}")
            )
            before, after = parts
            text = before + term + after
            yield Example(text[0].upper() + text[1:], (unlabelled((len(before), len(before) + len(term))),))


def _leaning(aspect: Aspect, labels: Sequence[str]) -> str | None:
    if aspect.is_graded or aspect.probabilities is None:
        return aspect.label if aspect.is_graded else None
    return labels[aspect.probabilities.index(top)] if (top := max(aspect.probabilities)) > 0.7 else None


def joined(examples: Sequence[Example], labels: Sequence[str], count: int, rng: Random) -> Iterator[Example]:
    """Two short sentences as one, mostly of different sentiment. Each aspect keeps its label or probabilities."""
    pools: dict[str | None, list[Example]] = {}
    for example in examples:
        leanings = {_leaning(aspect, labels) for aspect in example.aspects}
        whole = len(_spans(example)) == len(example.aspects) and parse_of(example).heads.count(-1) == 1
        if whole and len(parse_of(example)) <= 14 and len(leanings) == 1:
            pools.setdefault(leanings.pop(), []).append(example)
    pairs = [("positive", "negative")] * 4 + [("positive", "neutral"), ("negative", "neutral")]
    pairs += [("positive", "positive"), ("negative", "negative")]
    for pair in rng.choices(pairs, k=count):
        first, second = (rng.choice(pools[label]) for label in rng.sample(pair, 2))
        end = max(len(first.text.rstrip(" .!?")), *(end for _, end in _spans(first)))
        opening = first.text[:end] + rng.choice(_JOINTS)
        keeps_case = parse_of(second).words[0] == "I" or not second.text[0].isascii()
        closing = second.text if keeps_case else second.text[0].lower() + second.text[1:]
        shifted = (replace(a, span=(a.span[0] + len(opening), a.span[1] + len(opening))) for a in second.aspects)
        yield Example(opening + closing, (*first.aspects, *shifted))
