"""Which words of an opinion say what happened, and how much each weighs. Problems and topics are built on these."""

import math
import re
from collections.abc import Collection, Sequence
from enum import Enum, auto
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from aspectgraph.graphs.examples import Span
from aspectgraph.text.inflections import stem, verb_forms

ENGLISH = "en"
_LETTERS = r"[^\W\d_](?:[^\W\d_]|[\u0300-\u036f\u064b-\u0652])*"
# Markup and links are matched only to be passed over. Outside English, an apostrophe ends a word: "l'application".
_MARKUP = r"&#?\w+;|</?\w+ ?/?>|https?://\S+|\\[nrt]|_x000D_"
_ENGLISH_WORD = re.compile(rf"{_MARKUP}|({_LETTERS}(?:['’´]{_LETTERS})*)")
_OTHER_WORD = re.compile(rf"{_MARKUP}|({_LETTERS})")
# Verdicts of several words. "Can't order" says what happened, and so is not among them.
_IDIOM = re.compile(
    r"\b(?:wast\w+ (?:of |your |my |ur |the )*(?:time|money)(?: (?:and|or) (?:time|money))?|save your\w*(?: \w+)?"
    r"|(?:never|do not|don['’]?t|will not|won['’]?t|would not|wouldn['’]?t) (?:\w+ly |ever |be )*"
    r"(?:buy|buying|order|ordering|shop|shopping|purchase|purchasing|book|booking|stay|staying|fly|flying"
    r"|returning|coming|deal|spend|trust)"
    r"|stay away|steer clear|thumbs (?:up|down)|at all costs?|(?:in|of) my (?:\w+ )?life|in the world|of all time)\b",
    re.IGNORECASE,
)
_ONE_SHORT_SYLLABLE = re.compile("[^aeiou]*[aeiou][^aeiouwxy]")
# A word of the aspect weighs most, then one of the opinion phrase. The others fade with their distance from those.
_IN_ASPECT, _IN_OPINION, _NEAREST, _FARTHEST, _WORDS_TO_FADE = 2.0, 1.0, 0.8, 0.15, 6
_WEAK_WEIGHT = 0.4


class Kind(Enum):
    """The sections of `words.txt`, and what is in none of them."""

    FILLER = auto()
    NEGATION = auto()
    VERDICT = auto()
    PRODUCT = auto()
    WEAK = auto()
    CONTENT = auto()


class Word(NamedTuple):
    """`spelling` is in lower case, without apostrophes. `key` is the same for all the forms of an English word."""

    start: int
    end: int
    spelling: str
    key: str
    kind: Kind

    @property
    def counts(self) -> bool:
        return self.kind in (Kind.WEAK, Kind.CONTENT)

    def overlaps(self, span: Span | None) -> bool:
        return span is not None and span[0] < self.end and self.start < span[1]


@cache
def word_lists() -> dict[str, list[str]]:
    text = re.sub(r"(?m)^#.*", "", Path(__file__).with_name("words.txt").read_text(encoding="utf-8"))
    return {name: words.split() for name, words in re.findall(r"\[(.+)\]([^[]*)", text)}


def _stop_words(language: str) -> Collection[str]:
    from spacy.util import get_lang_class

    try:
        return get_lang_class(language).Defaults.stop_words
    except ImportError:  # spaCy doesn't know the language.
        return ()


@cache
def _kinds(language: str) -> dict[str, Kind]:
    lists = word_lists()
    if language != ENGLISH:
        kinds = dict.fromkeys([*_stop_words(language), *lists["other filler"]], Kind.FILLER)
        kinds |= dict.fromkeys(lists["product"], Kind.PRODUCT)
        return kinds | dict.fromkeys(lists["other negation"], Kind.NEGATION)
    inflected = {
        form: kind
        for kind in (Kind.WEAK, Kind.PRODUCT, Kind.VERDICT)
        for word in lists[kind.name.lower()]
        for form in (word, f"{word}s", *verb_forms(word))
    }
    return inflected | dict.fromkeys(lists["filler"], Kind.FILLER) | dict.fromkeys(lists["negation"], Kind.NEGATION)


def _english_key(word: str) -> str:
    """A short syllable keeps its final e, so that "rated" goes with "rate" and not with "rat"."""
    word = stem(word)
    base = re.sub(r"(?:ing|(?<!e)ed)$", "", re.sub("ied$", "y", word))
    if base == word or not re.search("[aeiouy].", base):
        base = word.removesuffix("e")
        return word if len(base) < 3 or _ONE_SHORT_SYLLABLE.fullmatch(base) else base
    return f"{base}e" if _ONE_SHORT_SYLLABLE.fullmatch(base) else re.sub(r"(?<=..([^lsfz]))\1$|(?<=...el)l$", "", base)


@lru_cache(200_000)
def _described(written: str, language: str) -> tuple[str, str, Kind]:
    spelling = re.sub("['’´]s$|['’´]", "", written.lower())
    kind = _kinds(language).get(spelling, Kind.CONTENT)
    # "We'll" and "they'd" are what their first word is.
    if len(spelling) < 2 or re.search("['’´](?:ll|d|ve|re|m)$", written.lower()):
        kind = Kind.FILLER
    if language == ENGLISH:
        return spelling, _english_key(spelling), kind
    if kind is Kind.CONTENT and any(
        spelling.startswith(start) and len(spelling) < 2 * len(start) for start in word_lists()["other verdict"]
    ):
        kind = Kind.VERDICT
    return spelling, spelling, kind


def words_in(text: str, span: Span, language: str = ENGLISH, products: Collection[str] = ()) -> list[Word]:
    """The words of a part of the text. `products` has the keys of further words for the product or its brand."""
    is_english = language == ENGLISH
    idioms = [found.span() for found in _IDIOM.finditer(text, *span)] if is_english else []
    words = []
    for found in (_ENGLISH_WORD if is_english else _OTHER_WORD).finditer(text, *span):
        if found[1]:
            word = Word(found.start(), found.end(), *_described(found[1], language))
            if idioms and any(map(word.overlaps, idioms)):
                word = word._replace(kind=Kind.VERDICT)
            elif word.key in products and word.counts:
                word = word._replace(kind=Kind.PRODUCT)
            words.append(word)
    return words


def weighed(words: Sequence[Word], aspect: Span | None, opinion: Span | None) -> list[tuple[Word, float]]:
    """The words of an opinion's sentence that count, with their weights. A bare verdict has none."""
    if all(word.kind is not Kind.CONTENT for word in words):
        return []
    core = [place for place, word in enumerate(words) if word.overlaps(aspect) or word.overlaps(opinion)]
    heaviest: dict[str, tuple[Word, float]] = {}
    for place, word in enumerate(words):
        if not word.counts:
            continue
        if not core or place in core:
            weight = _IN_ASPECT if word.overlaps(aspect) else _IN_OPINION
        else:
            between = min(abs(place - other) for other in core) - 1
            weight = _FARTHEST + (_NEAREST - _FARTHEST) * math.exp(-between / _WORDS_TO_FADE)
        weight *= _WEAK_WEIGHT if word.kind is Kind.WEAK else 1
        if word.key not in heaviest or weight > heaviest[word.key][1]:
            heaviest[word.key] = word, weight
    return list(heaviest.values())
