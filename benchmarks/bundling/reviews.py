"""Unlabelled sentences from the public review collections."""

import json
import re
import zipfile
from collections.abc import Iterable

from aspectgraph.datasets.downloads import fetch
from aspectgraph.datasets.splits import sentence_hash, sentence_key, sentence_keys
from aspectgraph.environment import cache_root
from aspectgraph.training.data import Loader

CREDITS = {
    "CEBaB": "restaurant reviews and their edits, collected by Abraham et al. (2022); CC BY 4.0",
    "DMASTE's reviews": "Amazon reviews collected by Xu et al. (2023); MIT repository, terms of the text not stated",
}
# The teacher's cost grows with the length, and what the student learns from a sentence hardly does.
_WORDS = range(3, 27)


def _sentences(reviews: Iterable[str], count: int, held: set[str]) -> list[str]:
    parts = (part.strip() for review in reviews for part in re.split(r"(?<=[.!?])\s+(?=[A-Z])", review))
    fitting = (part for part in parts if len(part.split()) in _WORDS and held.isdisjoint(sentence_keys(part)))
    return sorted({sentence_key(part): " ".join(part.split()) for part in fitting}.values(), key=sentence_hash)[:count]


def _untokenised(text: str) -> str:
    return re.sub(r" (?=[.,!?;:)]|n't\b|'(?:s|t|m|d|ve|re|ll)\b)|(?<=\() ", "", text)


def review_sentences(loader: Loader, held: set[str]) -> dict[str, list[str]]:
    """Each domain's sentences, less those with a key that is `held`."""
    folder = cache_root() / "datasets" / "reviews"
    with zipfile.ZipFile(fetch("extra/CEBaB-v1.1.zip", folder)) as archive:
        restaurants = [row["description"] for row in json.loads(archive.read("CEBaB-v1.1/train_inclusive.json"))]
    lines = fetch("extra/dmaste_pet_unlabelled.txt", folder).read_text(encoding="utf-8").splitlines()
    rated = [line.split(" #### ", 1) for line in lines if " #### " in line]

    def product(name: str) -> list[str]:
        return [_untokenised(example.text) for example in loader.read(f"dmaste-{name}", "fit")]

    return {
        "restaurants": _sentences(restaurants, 6500, held),
        "electronics": _sentences(product("electronics"), 6000, held),
        "home": _sentences(product("home"), 1500, held),
        # Most reviews praise, so these are the ones with three stars or fewer.
        "pets": _sentences((_untokenised(text) for stars, text in rated if int(stars) <= 3), 3000, held),
    }
