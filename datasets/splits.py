"""Validation splits that depend on no seed, and agree wherever two datasets share a sentence."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from aspectgraph.graphs.examples import Example


def sentence_key(text: str) -> str:
    """A text without its case, spacing and punctuation, so that a tokenised copy equals the original."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"-[lr][rsc]b-|[\W_]", "", text) or text


def sentence_keys(text: str) -> set[str]:
    """The keys of a text and of each sentence in it, as far as stops show them."""
    return {sentence_key(part) for part in (text, *re.split(r"[.!?\n]+", text)) if any(map(str.isalnum, part))}


def all_keys(examples: Iterable[Example]) -> set[str]:
    return {key for example in examples for key in sentence_keys(example.text)}


def apart_from(examples: Iterable[Example], held: set[str]) -> list[Example]:
    """The examples that have no sentence whose key is `held`."""
    return [example for example in examples if held.isdisjoint(sentence_keys(example.text))]


def sentence_hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(sentence_key(text).encode(errors="replace")).digest()[:8])


def hold_out(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """The examples to fit, and the tenth that validates."""
    held = [sentence_hash(example.text) % 10 == 0 for example in examples]
    pairs = list(zip(examples, held, strict=True))
    return [example for example, out in pairs if not out], [example for example, out in pairs if out]


def split_of(review: Iterable[Example]) -> str:
    """The split of a whole review, for a dataset that has none: a tenth validates, and a tenth tests."""
    return {0: "val", 1: "test"}.get(sentence_hash(" ".join(example.text for example in review)) % 10, "train")
