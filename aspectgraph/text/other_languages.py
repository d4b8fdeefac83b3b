"""Words and negations in the languages other than English that put spaces between their words."""

import re
from collections.abc import Sequence

# The ranges are accents and Arabic vowel marks, which Python doesn't count as letters.
_LETTER = r"[\w\u0300-\u036f\u064b-\u065f\u0670]"
# French and Italian words that lose their vowel to an apostrophe.
_ELIDED = r"[cdjlmnst]|\w{0,5}qu|un|(?:d?[ae]|ne|su|que)ll|quest|tutt|nessun|anch|senz|com|dov|cos|mezz"
_ABBREVIATED = "[bdhpzг]|bijv|bzw|ca|dr|ecc|evtl|ggf|inkl|itd|itp|mrs?|np|nr|osv|sra?|usw|vb|zzgl"
_WORD = re.compile(
    "|".join(
        [
            rf"(?:[^\W\d_]{{1,2}}\.){{2,}}(?!\w)|(?:{_ABBREVIATED})\.(?!\.)",  # "z.B." and "bzw." end no sentence.
            rf"(?:{_ELIDED})'(?=[^\W\d_])",  # The "l'" of "l'application".
            r"\w+(?=n't\b)|n't\b",  # A few English words can be taken for another language.
            r"\d+(?:[.,:/]\d+)+",
            rf"(?:(?<=\w)')?{_LETTER}+(?:[-.@]{_LETTER}+)*",  # "E-Mail", and the Turkish ending of "Amazon'un".
            r"[:;]-?[()DP](?!\w)",
            r"\.+|.",
        ]
    ),
    re.IGNORECASE | re.DOTALL,
)

_NEGATIONS = {
    "ar": "لا لم لن ليس ليست غير",
    "da sv": "ikke inte aldrig ingen",
    "de": "nicht kein keine keinen keiner nie niemals",
    "es it": "no non nunca mai",
    "fr": "pas jamais aucun aucune",
    "hr pl sk": "ne nie nije nisu nigdy nikdy nikad",
    "id": "tidak tak bukan kurang",
    "nl": "niet geen nooit",
    "pt": "não nem nunca",
    "ru": "не нет никогда",
    "tr": "değil değildi yok",
}
_NEGATED_AFTER = ("da", "de", "fr", "nl", "sv", "tr")
# "Not only" negates nothing.
_ONLY = frozenset("فقط kun bara nur solo sólo seulement samo tylko len hanya alleen só apenas только".split())  # noqa: SIM905


def words_of(run: str) -> list[str]:
    """The words in a run of text between spaces. Together they spell it."""
    return _WORD.findall(run)


def with_negation(words: Sequence[str], first: int, last: int, language: str) -> tuple[int, int]:
    """A phrase's first and last word, once it has the negation beside it, without which it would say the opposite.

    That may come first, even with a word between ("nicht sehr gut"), or last ("funktioniert nicht").
    """
    negations = {word for codes, own in _NEGATIONS.items() if language in codes.split() for word in own.split()}
    lower = [word.lower() for word in words]
    if not negations.isdisjoint(lower[first : last + 1]):
        return first, last
    for word in range(first - 1, max(first - 3, -1), -1):
        if lower[word] in negations:
            return first if lower[word + 1] in _ONLY else word, last
        if not lower[word].isalpha():
            break
    follows = language in _NEGATED_AFTER and not negations.isdisjoint(lower[last + 1 : last + 2])
    return first, last + follows
