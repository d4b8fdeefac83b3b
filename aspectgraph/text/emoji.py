"""What an emoji stands for: a verdict, another word, the end of a sentence, or nothing."""

import re

from aspectgraph.text.markup import Edit

_PICTURE = "\U0001f000-\U0001faff\u2600-\u2604\u2607-\u27bf\u2b50\u2b55\u231a\u231b\u23e9-\u23fa"
EMOJI = re.compile(f"([{_PICTURE}][{_PICTURE}\ufe0e\ufe0f\u200d\U000e0020-\U000e007f]*)( ?)")
# Only those that mean one thing. Laughing, crying, fire and ticks go with praise and with blame.
VERDICTS = {
    emoji: word
    for word, some in {
        "great": "👍👌💯👏🙌🤩😁😀😃😄😊☺",
        "lovely": "😍🥰",
        "love": "❤♥💕💖💙💚💛💜🧡",
        "delicious": "😋🤤",
        "bad": "👎😞😔☹🙁😒😕❌",
        "awful": "😡😠🤬😤💩",
        "disgusting": "🤮🤢",
    }.items()
    for emoji in some
}
# Before a word in lower case, "<3" is a number.
_SMILEY = re.compile(r"(?::-?[()D]|<3(?! ?[a-z\d%]|[.,]\d))(?![\w()])")
_SMILEYS = {")": "great", "D": "great", "(": "bad", "3": "lovely"}
# A smiley trails many a remark, so it is a verdict only after a verb or after a line's first few words.
_SMILEY_SUBJECT = re.compile(
    rf"(?:(?:\A|\n|{_SMILEY.pattern})\W*(?i:(?:the|my|our) )?(?:\w+:? ){{1,2}}|\b(?:is|are|was|were) )\Z"
)
_DETERMINERS = (" the ", " a ", " my ", " our ", " their ", " this ", " your ")
_CLAUSE_END = re.compile(f"[.,;!?\n\u2029{_PICTURE}]|{_SMILEY.pattern}|\\b(?:and|but) ", re.IGNORECASE)
_LINK = re.compile(r"(?:\b(?:is|are|was|were)|:| -)\s*$", re.IGNORECASE)
_BARE_NOUN = re.compile(r"[^\w]*(?:(?:the|my|our|their|this|your) )?((?:[\w'-]+ ){0,2})[\w'-]+\s*", re.IGNORECASE)
# With one of these, a few words are a remark of their own, and the emoji only underlines it.
_REMARK = re.compile(
    r"\b(?:i|we|it|you|they|is|are|was|were|not?|never|so|very|too|good|great|nice|fine|best|fast|quick|super|top|cool|"
    r"fresh|clean|perfect|awesome|amazing|excellent|fantastic|loved?|likes?|thanks?|works?|wow|ok|okay|"
    r"bad|poor|slow|cold|rude|late|worst|hated?|sucks|\w+(?:ful|ous|less|rrible))\b",
    re.IGNORECASE,
)
_ADJECTIVE = re.compile(r"(?:ly|[^r]y|ble|ing|ed|ive|est|ant|ent) ", re.IGNORECASE)
_NEXT_CLAUSE = re.compile(
    rf"\s*(?:$|[.,;!?\n\u2029A-Z]|(?:and|but) |(?!(?:is|are|was|were) )(?:[\w'-]+:? ?){{1,3}}+"
    rf"(?:[{_PICTURE}]|{_SMILEY.pattern}))"
)
_LONGEST_CLAUSE = 60


def _is_verdict(text: str, start: int, end: int) -> bool:
    """Whether an emoji says what the words leave unsaid, as in "Food 👍" or "The staff were 👎"."""
    clause = _CLAUSE_END.split(text[max(start - _LONGEST_CLAUSE, 0) : start])[-1]
    if _LINK.search(clause):
        return True
    noun = _BARE_NOUN.fullmatch(clause)
    return bool(
        noun and not _REMARK.search(clause) and not _ADJECTIVE.search(noun[1]) and _NEXT_CLAUSE.match(text, end)
    )


def emoji_edits(text: str) -> list[Edit]:
    """The spans to replace, each with its new text. U+2029, a paragraph break, ends a sentence."""
    edits, has_words = [], any(map(str.isalnum, text))
    for match in EMOJI.finditer(text):
        (start, end), space, word = match.span(1), match[2], VERDICTS.get(match[1][0])
        before, after = f" {text[max(start - 8, 0) : start]}".lower(), text[match.end() : match.end() + 1]
        is_word = before.endswith(" ") and ((space and after.islower()) or before.endswith(_DETERMINERS))
        is_verdict = word and has_words and _is_verdict(text, start, end)
        if word and (is_verdict or is_word or not has_words):
            edits += [] if before[-1].isspace() else [(start, start, " ")]
            edits += [(start, start + 1, word), (start + 1, end, " " if after.isalnum() and not space else "")]
            if is_verdict and space and after.isalnum() and _NEXT_CLAUSE.match(text, end):
                edits.append((end, end + 1, "\u2029"))
        elif has_words and not is_word:
            ends_sentence = space and after.isupper() and before.strip()
            edits.append((*match.span(), "\u2029" if ends_sentence else "" if after in ".,!?" else " "))
    return edits


def smiley_edits(text: str) -> list[Edit]:
    """A typed smiley becomes a word where it is the verdict, as in "The garden :)". Elsewhere models know it."""
    edits = []
    for match in _SMILEY.finditer(text):
        start, end = match.span()
        if _SMILEY_SUBJECT.search(text, max(start - _LONGEST_CLAUSE, 0), start) and _is_verdict(text, start, end):
            edits.append((start, end, _SMILEYS[match[0][-1]]))
            if text[end : end + 1] == " " and text[end + 1 : end + 2].isalnum() and _NEXT_CLAUSE.match(text, end):
                edits.append((end, end + 1, "\u2029"))
    return edits
