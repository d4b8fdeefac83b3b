"""The parts of a text that are not its writer's own remarks: links, quoted replies, and a translation's original."""

import re

_TRANSLATED, _ORIGINAL = "(Translated by Google)", "(Original)"
_MARKDOWN_LINK = re.compile(
    r"(!?\[)[^\[\]\n]{0,300}(\]\((?:https?://|www\.|/)[^\s()]{0,2000}(?:\([^\s()]{0,200}\))?\))"
)
_LINK = re.compile(
    r"(?:\bhttps?://|\bwww\.(?=\w)|(?<![\w@.-])[\w.-]{1,80}\.(?:com|org|net|io|co|ly|me|be|uk)/)"
    r"[^\s<>]{0,2000}[^\s<>.,;:!?)\]'\"”’]",
    re.IGNORECASE,
)
# Lines that start with ">" are quoted if they follow "... wrote:", or are a paragraph of their own with a reply below.
# Otherwise they are taken for bullets.
_QUOTED_LINES = r"(?:[ \t]*+>(?![\d:=.])[^\n]*+(?:\n|\Z))++"
_QUOTE = re.compile(
    rf"(?:^[^\n]{{0,200}}\b(?:wrote|said):\s*\n{_QUOTED_LINES})"
    rf"|(?:(?:\A|(?<=[^:\s])\s*\n\s*?\n){_QUOTED_LINES}(?=\s*[^\s>]))",
    re.MULTILINE,
)
_NON_ANSWER = re.compile(
    r"\W*(?:n/?a|n\.a|nil|null|nan|nope|no|none|nothing|not (?:applicable|sure|really)|no thanks|no idea|i don'?t know"
    r"|idk|(?:i have )?no (?:further |other |more |additional )?"
    r"(?:comments?|answer|response|remarks?|suggestions?|opinion)"
    r"|(?:none|nothing)(?: (?:else|more|further|really))?"
    r"(?: to (?:add|say|report|mention)| (?:that )?i can think of| comes to mind| at (?:this time|the moment)| so far)?"
    r"|(?:see|as|same as) above|did not answer|prefer not to (?:say|answer)"
    r"|(?<=[\[(<])(?:deleted|removed|blank|empty))\W*"
    r"|[-.?_/*\s]+",
    re.IGNORECASE,
)
_LONGEST_NON_ANSWER = 50


def translation_span(text: str) -> tuple[int, int]:
    """Where the translation is in a review that Google gives in two languages; otherwise the whole text."""
    if (start := text.find(_TRANSLATED)) < 0:
        return 0, len(text)
    end = text.find(_ORIGINAL, start)
    return start + len(_TRANSLATED), len(text) if end < 0 else end


def original_edits(text: str) -> list[tuple[int, int, str]]:
    """Edits that leave only the translation."""
    start, end = translation_span(text)
    return [(a, b, "") for a, b in ((0, start), (end, len(text))) if a < b]


def quote_edits(text: str) -> list[tuple[int, int, str]]:
    return [(*quote.span(), "\u2029") for quote in _QUOTE.finditer(text)] if ">" in text and "\n" in text else []


def markdown_link_edits(text: str) -> list[tuple[int, int, str]]:
    """Edits that leave only the words of `[words](address)`."""
    return [(*link.span(part), "") for link in _MARKDOWN_LINK.finditer(text) for part in (1, 2)] if "](" in text else []


def link_edits(text: str) -> list[tuple[int, int, str]]:
    return [(*link.span(), "") for link in _LINK.finditer(text)] if "/" in text or "ww." in text else []


def is_non_answer(text: str) -> bool:
    """Whether a text only says that its writer has nothing to say, as "N/A", "No comment" and "[deleted]" do."""
    return len(text) <= _LONGEST_NON_ANSWER and bool(_NON_ANSWER.fullmatch(" ".join(text.replace("’", "'").split())))
