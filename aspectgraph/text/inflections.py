"""English endings by rule, for models that have no lemmas."""

import re

_IRREGULAR = {
    "children": "child",
    "people": "person",
    "feet": "foot",
    "teeth": "tooth",
    "mice": "mouse",
    "geese": "goose",
    "buses": "bus",
    "lenses": "len",
    "bonuses": "bonu",
    "viruses": "viru",
    "statuses": "statu",
    "quizzes": "quiz",
    "chilies": "chili",
    "news": "news",
    "goods": "goods",
    "lives": "life",
}
# The first that fits applies. Singulars change too, where the plural can't tell "quiche" from "sandwich".
_ENDINGS = [
    (re.compile(ending), replacement)
    for ending, replacement in (
        (r"(kni|wi)ves$", r"\1fe"),
        (r"(shel|hal|cal|loa|lea|scar|thie)ves$", r"\1f"),
        (r"(^|wo|sales|delivery|door|gentle|repair)men$", r"\1man"),
        (r"(?<=..)ies?$", "y"),
        (r"(ch|sh|ss|..x|..z|..o)es?$", r"\1"),
        (r"(?<=..[^s])s$", ""),
        (r"(?<=^tv|^pc|^cd|^ad)s$", ""),
    )
]
_LAST_LETTERS = ("s", "e", "men", *_IRREGULAR)


def stem(word: str) -> str:
    """A key that a lower-case noun shares with its plural. It is not always a word: "cookies" gives "cooky"."""
    if not word.endswith(_LAST_LETTERS):
        return word
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    for ending, replacement in _ENDINGS:
        if ending.search(word):
            return ending.sub(replacement, word)
    return word


def verb_forms(word: str) -> tuple[str, ...]:
    """The -ed and -ing forms that a lower-case word would have as a regular verb."""
    if len(word) < 3 or not word.isalpha():
        return ()
    if word.endswith("e"):
        return f"{word}d", f"{word[:-1]}ing"
    if re.search("[^aeiou]y$", word):
        return f"{word[:-1]}ied", f"{word}ing"
    # One short syllable doubles its last letter, which keeps "rat" from "rated".
    base = word + word[-1] if re.fullmatch("[^aeiou]*[aeiou][^aeiouwxy]", word) else word
    return f"{base}ed", f"{base}ing"
