"""Masking e-mail addresses and telephone numbers, in a page that is made to be passed around."""

import re

MASK = "•"
_SPACE = r"(?:[^\S\n]|&nbsp;|&#160;)"

_NAME = r"(?<![\w.+%'-])[\w.+%'-]{1,64}+"
_AT = rf"(?:[@＠]|&#0*64;|&#x40;|%40|{_SPACE}?[\[(]at[\])]{_SPACE}?)"
_DOT = r"(?:\.| ?[\[(]dot[\])] ?| dot )"
_DOMAIN = rf"(?:[\w-]{{1,63}}+{_DOT}){{1,8}}"
_ENDING = r"(?:com|net|org|edu|gov|info|biz|co|io|uk|ie|de|fr|es|nl|ca|au|nz|za)\b"
_PROVIDER = r"(?:gmail|googlemail|yahoo|ymail|hotmail|outlook|icloud|aol|msn|gmx|proton(?:mail)?|btinternet)"
# The looser the spelling of an address, the surer its domain must be.
_EMAIL = re.compile(
    _NAME
    + "(?:"
    + "|".join(
        [
            rf"{_AT}{_DOMAIN}[^\W\d_]{{2,}}",  # jo@example.shop
            rf"(?:{_SPACE}?{_AT}{_SPACE}?| at ){_PROVIDER}(?:(?: ?[.,] ?| dot | ){_ENDING})+",  # jo at gmail, com
            rf"{_SPACE}?{_AT}{_SPACE}?{_DOMAIN}{_ENDING}",  # jo @ example.com
            rf"{_AT}(?:[\w-]+[.,] ?{_ENDING}|{_PROVIDER}\b)",  # jo@example,com
            r" at (?:[\w-]+ dot )+[a-z]{2,}",  # jo at example dot com
        ]
    )
    + ")"
    # "at example.com" is mostly a shop's site, so it takes a word about writing.
    + rf"|(?:(?<=mail )|(?<=mail: )|(?<=mail is )|(?<=mail me at )|(?<=mail me on )|(?<=write to )){_NAME}"
    + rf" at {_DOMAIN}{_ENDING}",
    re.IGNORECASE,
)

# Groups of digits with spaces, hyphens, stops, slashes or brackets between. `_is_phone` decides.
_DIGITS = re.compile(rf"(?:\+ ?)?\(?\d+(?:(?:{_SPACE}?[-‐-―./()]{{1,2}}{_SPACE}?|{_SPACE}{{1,2}})\d+)*")
_DAY, _YEAR = r"(?:[0-2]?\d|3[01])", r"(?:19|20)\d\d"
_MARKS = ("-", "/", r"\.")
_FIGURE = "|".join(
    [
        # A date, perhaps with its hour.
        *(rf"(?:{_YEAR}{mark}{_DAY}{mark}{_DAY}|{_DAY}{mark}{_DAY}{mark}(?:19|20)?\d\d)(?: \d\d?)?" for mark in _MARKS),
        rf"{_DAY}[/.](?:{_DAY}|{_YEAR})|{_YEAR}(?= ?[-–/] ?{_YEAR}\b)[-–/ ]+{_YEAR}",  # Part of a date, or years.
        r"\d{1,7}\.\d\d|[1-9]\d?(?:[ .]\d{3}){2}|[1-9]\d{0,2}\.000",  # A time or an amount.
        r"\d{1,2}(?:\.\d)?/10?",  # A score.
    ]
)
_FIGURES = re.compile(rf"\(?(?>(?:{_FIGURE})(?!\d))(?:(?:[-‐-―/() ]|\. )+(?>(?:{_FIGURE})(?!\d)))*")
_RANGE = re.compile(r"\(?(\d{3,6}|\d{1,3}[ .]\d{3}) ?[-‐-―] ?(\d{3,6}|\d{1,3}[ .]\d{3})")
_LINK = r"(?:\W{1,3}(?:me|us|him|her|them|back|on|at|to|is|was|no|nr|number))*\W{0,4}$"
_CALLS = re.compile(
    r"\b(?:call(?:ed|ing)?|ring|rang|dial|text|sms|whatsapp|contact|reach|(?:tele|cell)?phone|tel|ph|mobile|mob|cell"
    rf"|fax|(?:my|our|his|her|their) (?:number|no))\b{_LINK}",
    re.IGNORECASE,
)
_ORDERS = re.compile(
    r"\b(?:order|ref|reference|booking|invoice|ticket|case|claim|tracking)"
    r"(?:[ :#(-]*(?:no\.?|number|id|is|was))*[ :#(-]*$",
    re.IGNORECASE,
)
_UNIT = re.compile(r" ?(?:[$€£¥₹%]|(?:euros?|dollars?|pounds?|rupees?|eur|usd|gbp|miles|km|rpm)\b)", re.IGNORECASE)
_CUE_LENGTH = 40


def _is_round_range(number: str) -> bool:
    """Whether it is like 1500-2000 or 1000-1999."""
    if not (match := _RANGE.fullmatch(number)):
        return False
    low, high = (int(re.sub(r"\D", "", end)) for end in match.groups())
    return low < high <= 100 * low and (low % 10, high % 10) in ((0, 0), (0, 9), (1, 0))


def _is_phone(match: re.Match[str]) -> bool:
    """Seven digits or more that are no date, time, amount or range. The words round them settle a doubt."""
    number, text = re.sub(_SPACE, " ", match[0]), match.string
    digits, before = sum(map(str.isdigit, number)), text[max(match.start() - _CUE_LENGTH, 0) : match.start()]
    if digits < 7 or _FIGURES.fullmatch(number):
        return False
    if number.startswith("+") or _CALLS.search(before):
        return True
    if before.endswith(tuple("$€£¥₹")) or _is_round_range(number) or (" " not in number and _ORDERS.search(before)):
        return False
    if _RANGE.fullmatch(number) and _UNIT.match(text, match.end()):
        return False
    # A plain run of under ten digits is more often an id. A longer one may be a customer's number even as an id.
    return digits >= 10 or not (number := number.removeprefix("(")).isdigit() or number.startswith("0")


def masked(text: str) -> str:
    """The text at the same length, so that offsets hold, with dots in place of each contact."""
    text = _EMAIL.sub(lambda match: MASK * len(match[0]), text)
    return _DIGITS.sub(lambda match: MASK * len(match[0]) if _is_phone(match) else match[0], text)
