"""Sentences made by rule: from the model-written `patterns.txt`, and by joining real ones that disagree."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from aspectgraph.graphs.examples import Aspect, Example, Opinion, Span

_JOINTS = (", but ", " but ", ", and ", " and ", ", ", ", ", ", although ", ", though ", "; ", " - ", ", while ")


def _spell(pattern: str, pools: dict[str, list[str]], rng: Random) -> str:
    """The pattern with every choice made. The target and the opinion keep their brackets."""

    def drawn(names: str) -> str:
        name = rng.choice(names.split(", "))
        return rng.choice(pools.get(name, [name]))

    text = re.sub(r"\{(.*?)\}", lambda match: f"{{{drawn(match[1])}}}", pattern)
    text = re.sub(r"\(([^()]*)\)", lambda match: rng.choice(match[1].split("|")), text)
    while "<" in text:
        text = re.sub(r"<(\w+)>", lambda match: drawn(match[1]), text)
    text = re.sub(r"(?<=\[) | (?=[.,!?\]])", "", " ".join(text.split()))
    style = rng.random()
    if style < 0.2:  # As on social media.
        return f"{drawn('at')} " * (style < 0.1) + text.lower().rstrip(".")
    return re.sub(r"\w", lambda match: match[0].upper(), text, count=1)


def _example(marked: str, label: str) -> Example:
    def span(opening: str, closing: str) -> Span | None:
        if opening not in marked:
            return None
        start, end = (len(re.sub(r"[][{}]", "", marked[: marked.index(mark)])) for mark in (opening, closing))
        return start, end

    aspect = Aspect(span("{", "}"), label, opinions=(Opinion(span("[", "]"), label),))
    return Example(re.sub(r"[][{}]", "", marked), () if label == "none" else (aspect,))


def from_patterns(each: int, rng: Random) -> list[Example]:
    """Up to `each` sentences from every pattern."""
    pools: dict[str, list[str]] = {}
    examples, label = {}, ""
    for line in Path(__file__).with_name("patterns.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("== "):
            label = line[3:]
        elif pool := re.fullmatch(r"(\w+) = (.*)", line):
            pools[pool[1]] = pool[2].split(", ")
        elif line and not line.startswith("#"):
            made = (_example(_spell(line, pools, rng), label) for _ in range(each))
            examples |= {example.text: example for example in made}
    return list(examples.values())


def _moved(aspect: Aspect, shift: int) -> Aspect:
    def moved(span: Span | None) -> Span | None:
        return span and (span[0] + shift, span[1] + shift)

    opinions = tuple(opinion._replace(span=moved(opinion.span)) for opinion in aspect.opinions)
    return replace(aspect, span=moved(aspect.span), opinions=opinions)


def joined(examples: Sequence[Example], count: int, rng: Random) -> Iterator[Example]:
    """Pairs of short sentences as one, a praise and a complaint, so that each target must find its own opinion."""
    pools: dict[str | None, list[Example]] = {"positive": [], "negative": []}
    for example in examples:
        labels = {aspect.label if aspect.span else None for aspect in example.aspects}
        if len(labels) == 1 and len(example.text.split()) <= 12 and not re.search(r"[.!?] +\w|@", example.text):
            pools.get(labels.pop(), []).append(example)
    for _ in range(count):
        first, second = (rng.choice(pool) for pool in rng.sample(list(pools.values()), 2))
        opening = first.text.rstrip(" .!?") + rng.choice(_JOINTS)
        closing = second.text if second.text.startswith("I ") else second.text[0].lower() + second.text[1:]
        yield Example(opening + closing, (*first.aspects, *(_moved(aspect, len(opening)) for aspect in second.aspects)))
