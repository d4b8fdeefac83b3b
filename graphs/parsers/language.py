"""Whether a text is in a language that a model knows."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING

from aspectgraph.text.preparation import prepare

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

# Common in English reviews, and no everyday word in its neighbours, as "was", "is", "in" and "a" are.
_ENGLISH = frozenset(
    "the and this that it it's its with very not but you they my our are were have has would be "  # noqa: SIM905
    "been from there their what when which too really just don't didn't doesn't can't good great "
    "bad nice love loved best worst works food amazing awesome awful wonderful beautiful lovely "
    "delicious tasty yummy outstanding enjoyed liked favorite favourite highly friendly helpful "
    "clean quiet cheap quick easy dirty noisy poor slow cold bland stale soggy greasy salty "
    "overcooked overpriced expensive disgusting disappointing disappointed useless broken avoid "
    "breakfast waiter".split()
)
# Other languages have these too, but English puts them first, as in "Terrible pollo alla cacciatora".
_ENGLISH_OPENING = re.compile(r"(?:excellent|fantastic|fresh|horrible|mediocre|perfect|rude|terrible)(?: \S+){1,3}")
# The name of a place after an English preposition, as in "at Hotel Puerta del Sol", or of a dish: "gnocchi al pesto".
_NAME = re.compile(
    r"\b(?:at|near) [A-Z]\w+(?: (?:[a-z]{1,5} ){0,2}[A-Z]\w+)+|\b\w+ (?:al|all[ae]|ai|aux?|[aà] la|con) \w+"
)
_WORDS_PER_SIGN = 10
_LATIN = re.compile("[A-Za-z\xc0-\u024f\u1e00-\u1eff]")
_NOT_PROSE = re.compile(r"(?<![!-~])[!-~]*?(?:://|www\.|[@#_\d])[!-~]*")
_READ = 600
# Fewer words than this in Latin letters may as well be a dish or a brand.
_LEAST_WORDS = 3
# How far, in nats, another language must lead the model's own.
_LEAD = 16.0
_LEAST_SHARE = 0.05
_ALIASES = {"nb": "no"}


@cache
def identifier() -> LanguageIdentifier:
    """It takes most of a second to load."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)


def _looks_english(words: list[str]) -> bool:
    signs = sum(map(_ENGLISH.__contains__, words))
    return _WORDS_PER_SIGN * signs >= len(words) or bool(_ENGLISH_OPENING.fullmatch(" ".join(words)))


def _is_doubtful(text: str, known: Collection[str]) -> bool:
    """Whether the identifier has to be asked."""
    text = text[:_READ]
    if not text.isascii() and 2 * len(_LATIN.findall(text)) < sum(map(str.isalpha, text)):
        return True
    if len(words := text.lower().split()) < _LEAST_WORDS:
        return False
    return "en" not in known or not _looks_english(words)


def other_language(text: str, known: Collection[str]) -> str | None:
    """The code of the text's language, if that is clearly none of the `known` ones."""
    if not _is_doubtful(text, known):
        return None
    # More is prepared than is read, since Google's translation may follow a long original.
    prose = _NOT_PROSE.sub("", prepare(text[: 10 * _READ], "xx").text[:_READ])
    prose = _NAME.sub("", prose) if "en" in known else prose
    letters = "".join(c for c in prose if c.isalpha() or c == " ")
    if not letters.strip() or not _is_doubtful(letters, known):
        return None
    ranking = identifier().rank(prose.lower())
    scores, (best, top) = dict(ranking), ranking[0]
    # A language that the identifier lacks, such as spaCy's multilingual "xx", could be anything.
    own = max(scores.get(_ALIASES.get(code, code), top) for code in known)
    return best if top - own > _LEAD and best != "zxx" else None


def language_of(text: str, known: Sequence[str]) -> str:
    """The likeliest of the `known` languages. For a word or two, that is no more than a guess."""
    if len(known) == 1:
        return known[0]
    text = text[:_READ].lower()
    scores = dict(identifier().rank(text))
    scores["en"] += _LEAD * _looks_english(text.split())
    return max(known, key=lambda code: scores.get(_ALIASES.get(code, code), -math.inf))


def languages_of(texts: Sequence[str], *known: str) -> list[str]:
    """The languages that a model learns from `texts`: the `known` ones, and any that a twentieth of a sample is in."""
    sample = texts[:: len(texts) // 500 + 1]
    counts = Counter(other_language(text, known) for text in sample)
    return [*known, *sorted(code for code, n in counts.items() if code and n >= _LEAST_SHARE * len(sample))]
