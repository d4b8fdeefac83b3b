"""Every sentence that the bundled models learn from, parsed by spaCy. None is in a validation or test split."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from html import unescape
from itertools import pairwise
from pathlib import Path
from random import Random

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.catalog import CATALOG, fetch, load_split
from aspectgraph.datasets.corpus import parse_of, with_parses
from aspectgraph.datasets.splits import all_keys, apart_from, sentence_hash, sentence_key, sentence_keys
from aspectgraph.environment import cache_root
from aspectgraph.graphs.examples import Aspect, Example, Span
from aspectgraph.graphs.parsers.parser import Parser
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.inference.one_pass_engine import PRONOUNS
from aspectgraph.models.one_pass import CONVENTIONS
from aspectgraph.models.tagger import OUTSIDE
from aspectgraph.text.splitter import Words, split
from aspectgraph.training.sentence_labels import SentenceLabels, sentence_labels
from bundling.reviews import HOME, credits, rated_reviews
from bundling.written import from_patterns, joined

MENTIONS = ["rest14", "laptop14", "mams"]
MEMD = [f"memd-{name}" for name in ("books", "clothing", "hotel", "laptop", "restaurant")]
DMASTE = [f"dmaste-{name}" for name in ("beauty", "electronics", "fashion", "home")]
OATS = [f"oats-{name}" for name in ("courses", "food", "hotels")]
# These mark the opinions that name no aspect too.
WITH_IMPLICIT = [*MEMD, *DMASTE, *OATS, "rest16"]
LABELLED = [*MENTIONS, *WITH_IMPLICIT, "aste-rest14", "aste-laptop14", "web-services", "roast-phones", "twitter"]
# Nothing of these is trained, selected or calibrated on.
UNSEEN = ["dmaste-pet", "dmaste-toy"]
CREDITS = {
    **{name: CATALOG[name].credit for name in LABELLED},
    "CEBaB": "restaurant reviews and their edits, collected by Abraham et al. (2022); CC BY 4.0",
    "DMASTE's reviews": "Amazon reviews collected by Xu et al. (2023); MIT repository, terms of the text not stated",
    "pros and cons": "collected by Ganapathibhotla and Liu (2008); CC BY 4.0",
    "app reviews": "from PyABSA's collection (Yang et al. 2023); origin and terms not stated",
    **credits(),
}
_MOST_WORDS, _MOST_IN_PAIR = 70, 50
_MOODS = {1: "unhappy", 2: "unhappy", 3: "mixed", 4: "mixed", 5: "happy"}


def _file(name: str) -> Path:
    return fetch(f"extra/{name}", cache_root() / "datasets" / "reviews")


def starred(*, validation: bool) -> Iterator[tuple[int, str]]:
    """Amazon reviews with their stars. A tenth validates."""
    for name in ("electronics", "fashion", "home"):
        for line in _file(f"dmaste_{name}_unlabelled.txt").read_text(encoding="utf-8").splitlines():
            stars, _, text = line.partition(" #### ")
            if text.strip() and (sentence_hash(text) % 10 == 0) == validation:
                yield int(stars), text


def _bounds(chunk: Words, text: int, pairs: bool = False) -> list[Span]:
    """The word ranges of a text's sentences; or of each that opens with a pronoun, together with the one before."""
    starts = chunk.sentence_bounds(text).tolist()
    if not pairs:
        return list(pairwise(starts))
    triples = zip(starts, starts[1:], starts[2:], strict=False)
    return [(a, c) for a, b, c in triples if chunk.words[b].lower() in PRONOUNS and c - a <= _MOST_IN_PAIR]


def _sentences(texts: Iterable[str], most: int | None, pairs: bool = False) -> list[str]:
    """Distinct sentences, or pairs of them, in an order that depends on no seed."""
    texts = list(texts)
    chunk, found = split(texts), {}
    for number, text in enumerate(texts):
        for first, last in _bounds(chunk, number, pairs):
            sentence = text[chunk.starts[first] : chunk.ends[last - 1]]
            if last - first <= _MOST_WORDS and any(map(str.isalpha, sentence)):
                found[sentence_key(sentence)] = sentence
    return sorted(found.values(), key=sentence_hash)[:most]


def _pros_and_cons(name: str) -> list[str]:
    with zipfile.ZipFile(_file("pros_cons.zip")) as archive:
        lines = re.findall(r">(.+)</", archive.read(f"pros_cons/Integrated{name}.txt").decode("cp1252", "replace"))
    # "None" is a common con, and no complaint.
    empty = re.compile(r"\b(none|nothing|n/?a|no cons|can't think|not any|see (review|below|above))\b", re.IGNORECASE)
    return _sentences((unescape(line) for line in lines if not empty.search(line)), 9000)


class Corpus:
    """With a `step`, it takes only one in so many of the labelled texts, though all of MEMD."""

    def __init__(self, step: int = 1) -> None:
        self.parser, self.step = Parser(), step

    @staticmethod
    def read(name: str, part: str) -> list[Example]:
        return load_split(cache_root() / "datasets", name, part)

    @cached_property
    def held(self) -> set[str]:
        english = [name for name, entry in CATALOG.items() if entry.language == "en"]
        parts = [(name, part) for name in english for part in ("val", "test") if part in CATALOG[name].splits]
        examples = [example for name, part in parts for example in self.read(name, part)]
        examples += [Example(text) for _, text in starred(validation=True)]
        examples += [Example(text) for part in ("val", "test") for _, _, text in rated_reviews(part)]
        return all_keys(examples + [Example(text) for text in _sentences((e.text for e in examples), None)])

    def sentences(
        self,
        examples: Iterable[Example],
        conventions: Sequence[str] = (),
        *,
        implicit: bool = False,
        unit: str = "sentence",
        training: bool = True,
    ) -> list[SentenceLabels]:
        """The labels of each `unit` of the examples: ``sentence``, ``pair`` or ``text``."""
        parsed = with_parses([replace(e, parse=None) for e in examples], self.parser, HOME / "parses")
        chunk, found = split([example.text for example in parsed]), []
        for number, (example, (first, last)) in enumerate(zip(parsed, pairwise(chunk.text_ptr.tolist()), strict=True)):
            bounds = [(start - first, end - first) for start, end in _bounds(chunk, number, unit == "pair")]
            if (count := len(parse_of(example))) and (unit == "text" or count != last - first):
                bounds = [(0, count)]
            found += sentence_labels(example, bounds, SENTIMENTS, conventions, implicit=implicit)
        if not training:
            return found
        return [x for x in found if len(x.parse) <= _MOST_WORDS and self.held.isdisjoint(sentence_keys(x.parse.text))]

    def dataset(self, name: str, part: str = "fit") -> list[SentenceLabels]:
        # ROAST gives no offsets, and often names a target far from its opinion.
        kind = CATALOG[name].targets if name != "roast-phones" else None
        examples = self.read(name, part)[:: 1 if name in MEMD else self.step]
        return self.sentences(examples, [kind] if kind else [], implicit=name in WITH_IMPLICIT, training=part == "fit")

    def labelled(self) -> dict[str, list[SentenceLabels]]:
        found, rng = {name: self.dataset(name) for name in LABELLED}, Random(0)
        found["apps"] = self.sentences(read_examples(_file("app_reviews_train.dat"), skip_bad_rows=True)[:: self.step])
        sides = (("Pros", "positive"), ("Cons", "negative"))
        whole = [Example(text, (Aspect(None, label),)) for name, label in sides for text in _pros_and_cons(name)[:2000]]
        found["pros and cons"] = self.sentences(whole[:: self.step], unit="text")

        reviews = (example for name in DMASTE for example in self.read(name, "fit")[:: self.step])
        found["dmaste-pairs"] = self.sentences(reviews, ["opinions"], implicit=True, unit="pair")

        written = from_patterns(90 // self.step, rng)
        mentioned = [e for e in written if any(a.label == "neutral" and not a.opinions[0].span for a in e.aspects)]
        others = [example for example in written if example not in mentioned]
        found["written"] = self.sentences(others, CONVENTIONS, implicit=True, unit="text")
        for sentence in self.sentences(mentioned, ["mentions"], implicit=True, unit="text"):
            sentence.marks[:, CONVENTIONS.index("opinions"), OUTSIDE] = 1
            found["written"].append(sentence)
        real = apart_from((e for name in (*MEMD, *OATS) for e in self.read(name, "fit")), self.held)
        fragments = [example for example in others if len(example.text.split()) <= 3]
        pairs = [*joined(real, 2000, rng), *joined(others, 1000, rng), *joined(fragments, 800, rng)]
        found["joined"] = self.sentences(pairs[:: self.step], ["opinions"], implicit=True, unit="text")
        return found

    def unlabelled(self, most: int) -> dict[str, list[SentenceLabels]]:
        """Sentences for the teacher to label, by `mood@domain`: `most` of each mood of a domain, and more of some."""
        with zipfile.ZipFile(_file("CEBaB-v1.1.zip")) as archive:
            restaurants = [row["description"] for row in json.loads(archive.read("CEBaB-v1.1/train_inclusive.json"))]
        texts = {"restaurants": _sentences(restaurants, 3 * most)}
        texts |= {side.lower(): _pros_and_cons(side)[2000 : 2000 + most] for side in ("Pros", "Cons")}
        reviews = [(_MOODS[stars], "amazon", text) for stars, text in starred(validation=False)] + rated_reviews("fit")
        for mood in sorted({mood for mood, _, _ in reviews}):
            own = [(domain, text) for other, domain, text in reviews if other == mood]
            texts[f"{mood}@pairs"] = _sentences((text for _, text in own), most, pairs=True)
            for domain in sorted({domain for domain, _ in own}):
                count = most * (3 if domain == "amazon" else 1)
                texts[f"{mood}@{domain}"] = _sentences((text for other, text in own if other == domain), count)
        return {name: self.sentences(map(Example, own), unit="text") for name, own in texts.items()}
