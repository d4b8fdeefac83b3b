"""Every sentence that the bundled models learn from, parsed by spaCy. None is in a validation or test split."""

import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from html import unescape
from pathlib import Path
from random import Random

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.catalog import CATALOG, load_split
from aspectgraph.datasets.corpus import parse_of, with_parses
from aspectgraph.datasets.downloads import fetch
from aspectgraph.datasets.splits import all_keys, apart_from, sentence_hash, sentence_key, sentence_keys
from aspectgraph.environment import cache_root
from aspectgraph.graphs.examples import Aspect, Example
from aspectgraph.graphs.parsers.parsing import Parser
from aspectgraph.graphs.parsers.splitting import split
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.models.one_pass.heads import CONVENTIONS
from aspectgraph.training.sentence_labels import SentenceLabels, sentence_labels
from bundling.written import from_patterns, joined

HOME = cache_root() / "bundled"
MENTIONS = ["rest14", "laptop14", "mams"]
MEMD = [f"memd-{name}" for name in ("books", "clothing", "hotel", "laptop", "restaurant")]
DMASTE = [f"dmaste-{name}" for name in ("beauty", "electronics", "fashion", "home")]
OATS = [f"oats-{name}" for name in ("courses", "food", "hotels")]
# These mark the opinions that name no aspect too.
WITH_IMPLICIT = [*MEMD, *DMASTE, *OATS, "rest16"]
LABELLED = [*MENTIONS, *WITH_IMPLICIT, "aste-rest14", "aste-laptop14", "web-services", "roast-phones", "twitter"]
# Nothing of these is trained, selected or calibrated on.
UNSEEN = ["dmaste-pet", "dmaste-toy"]
CREDITS = {name: CATALOG[name].credit for name in LABELLED} | {
    "CEBaB": "restaurant reviews and their edits, collected by Abraham et al. (2022); CC BY 4.0",
    "DMASTE's reviews": "Amazon reviews collected by Xu et al. (2023); MIT repository, terms of the text not stated",
    "pros and cons": "collected by Ganapathibhotla and Liu (2008); CC BY 4.0",
    "app reviews": "from PyABSA's collection (Yang et al. 2023); origin and terms not stated",
}
_MOST_WORDS = 70


def _file(name: str) -> Path:
    return fetch(f"extra/{name}", cache_root() / "datasets" / "reviews")


def starred(*, validation: bool) -> Iterator[tuple[int, str]]:
    """Amazon reviews with their stars. A tenth validates."""
    for name in ("electronics", "fashion", "home"):
        for line in _file(f"dmaste_{name}_unlabelled.txt").read_text(encoding="utf-8").splitlines():
            stars, _, text = line.partition(" #### ")
            if text.strip() and (sentence_hash(text) % 10 == 0) == validation:
                yield int(stars), text


def _sentences(texts: Iterable[str], most: int) -> list[str]:
    """Distinct sentences, in an order that depends on no seed. A long one costs more, and teaches little more."""
    texts, found = list(texts), {}
    for text, words in zip(texts, split(texts), strict=True):
        for first, last in zip(words.sentences, [*words.sentences[1:], len(words.words)], strict=False):
            if 2 <= last - first <= 32:
                sentence = text[words.starts[first] : words.ends[last - 1]]
                found[sentence_key(sentence)] = sentence
    return sorted(found.values(), key=sentence_hash)[:most]


def _pros_and_cons(name: str) -> list[str]:
    with zipfile.ZipFile(_file("pros_cons.zip")) as archive:
        lines = re.findall(r">(.+)</", archive.read(f"pros_cons/Integrated{name}.txt").decode("cp1252", "replace"))
    # "None" is a common con, and no complaint.
    empty = re.compile(r"\b(none|nothing|n/?a|no cons|can't think|not any|see (review|below|above))\b", re.IGNORECASE)
    return _sentences((unescape(line) for line in lines if not empty.search(line)), 9000)


class Corpus:
    def __init__(self) -> None:
        self.parser = Parser()

    @staticmethod
    def read(name: str, part: str) -> list[Example]:
        return load_split(cache_root() / "datasets", name, part)

    @cached_property
    def held(self) -> set[str]:
        parts = [(name, part) for name in CATALOG for part in ("val", "test") if part in CATALOG[name].splits]
        examples = [example for name, part in parts for example in self.read(name, part)]
        examples += [Example(text) for _, text in starred(validation=True)]
        return all_keys(examples + [Example(text) for text in _sentences((e.text for e in examples), 10**6)])

    def sentences(
        self,
        examples: Iterable[Example],
        conventions: Sequence[str] = (),
        *,
        implicit: bool = False,
        whole: bool = False,
        training: bool = True,
    ) -> list[SentenceLabels]:
        """A sentence for each sentence, or with `whole` for each text."""
        parsed, sentences = with_parses([replace(e, parse=None) for e in examples], self.parser, HOME / "parses"), []
        for example, words in zip(parsed, split(example.text for example in parsed), strict=True):
            count = len(parse_of(example))
            starts = words.sentences[: 1 if whole or count != len(words.words) else None]
            bounds = list(zip(starts, [*starts[1:], count], strict=False))
            sentences += sentence_labels(example, bounds, SENTIMENTS, conventions, implicit=implicit)
        if not training:
            return sentences
        return [
            x for x in sentences if len(x.parse) <= _MOST_WORDS and self.held.isdisjoint(sentence_keys(x.parse.text))
        ]

    def dataset(self, name: str, part: str = "fit") -> list[SentenceLabels]:
        # ROAST gives no offsets, and often names a target far from its opinion.
        kind = CATALOG[name].targets if name != "roast-phones" else None
        return self.sentences(
            self.read(name, part), [kind] if kind else [], implicit=name in WITH_IMPLICIT, training=part == "fit"
        )

    def labelled(self) -> dict[str, list[SentenceLabels]]:
        found, rng = {name: self.dataset(name) for name in LABELLED}, Random(0)
        found["apps"] = self.sentences(read_examples(_file("app_reviews_train.dat"), skip_bad_rows=True))
        sides = (("Pros", "positive"), ("Cons", "negative"))
        whole = [Example(text, (Aspect(None, label),)) for name, label in sides for text in _pros_and_cons(name)[:2000]]
        found["pros and cons"] = self.sentences(whole, whole=True)

        written = from_patterns(90, rng)
        neutral = [example for example in written if any(aspect.label == "neutral" for aspect in example.aspects)]
        others = [example for example in written if example not in neutral]
        found["written"] = self.sentences(others, CONVENTIONS, implicit=True, whole=True)
        found["written"] += self.sentences(neutral, ["mentions"], implicit=True, whole=True)
        real = apart_from((e for name in (*MEMD, *OATS) for e in self.read(name, "fit")), self.held)
        fragments = [example for example in others if len(example.text.split()) <= 3]
        pairs = [*joined(real, 2000, rng), *joined(others, 1000, rng), *joined(fragments, 800, rng)]
        found["joined"] = self.sentences(pairs, ["opinions"], implicit=True, whole=True)
        return found

    def unlabelled(self) -> dict[str, list[SentenceLabels]]:
        """Sentences for the teacher to label. Most reviews praise, so the unhappy ones are all taken."""
        with zipfile.ZipFile(_file("CEBaB-v1.1.zip")) as archive:
            restaurants = [row["description"] for row in json.loads(archive.read("CEBaB-v1.1/train_inclusive.json"))]
        reviews = list(starred(validation=False))
        texts = {
            "restaurants": _sentences(restaurants, 12000),
            "unhappy": _sentences((text for stars, text in reviews if stars <= 2), 12000),
            "mixed": _sentences((text for stars, text in reviews if stars in (3, 4)), 9000),
            "happy": _sentences((text for stars, text in reviews if stars == 5), 13000),
            "pros": _pros_and_cons("Pros")[2000:6000],
            "cons": _pros_and_cons("Cons")[2000:],
        }
        return {name: self.sentences(map(Example, sentences), whole=True) for name, sentences in texts.items()}
