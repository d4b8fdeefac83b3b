"""Masking e-mail addresses and telephone numbers, in a page that is made to be passed around."""

import re

MASK = "•"
_AT = r"(?:[@＠]|&#0*64;|&#x40;|%40| @ | ?[\[(]at[\])] ?)"
_DOT = r"(?:\.| ?[\[(]dot[\])] ?| dot )"
_EMAIL = re.compile(
    rf"(?<![\w.+%'-])[\w.+%'-]{{1,64}}+(?:{_AT}[\w-]+(?:{_DOT}[\w-]+)+| at [\w-]+(?: dot [\w-]+)+)", re.IGNORECASE
)
# Groups of digits with spaces, hyphens, stops, slashes or brackets between. `_is_phone` decides.
_DIGITS = re.compile(r"(?:\+ ?)?\(?\d+(?:(?:[^\S\n]?[-‐-―./()]{1,2}[^\S\n]?|[^\S\n]{1,2})\d+)*")
_DATE_OR_AMOUNT = re.compile(
    r"(?:19|20)\d\d([-/.])\d\d?\1\d\d?(?: \d\d?)?|\d\d?([-/.])\d\d?\2(?:19|20)?\d\d(?: \d\d?)?"
    r"|(?:19|20)\d\d ?[-–/] ?(?:19|20)\d\d|\d{1,7}\.\d\d|[1-9]\d?(?:[ .]\d{3}){2}|(?:\d{1,2}(?:\.\d)?/10? ?)+"
)


def _is_phone(number: str) -> bool:
    """Seven digits or more. A plain run of seven or eight is more often an order's number, unless it starts with 0."""
    digits = sum(map(str.isdigit, number))
    if digits < 7 or all(map(_DATE_OR_AMOUNT.fullmatch, number.lstrip("(").split(" ("))):
        return False
    return digits > 8 or not number.isdigit() or number.startswith("0")


def masked(text: str) -> str:
    """The text at the same length, so that offsets hold, with dots in place of each contact."""
    text = _EMAIL.sub(lambda match: MASK * len(match[0]), text)
    return _DIGITS.sub(lambda match: MASK * len(match[0]) if _is_phone(match[0]) else match[0], text)
