"""Texts that only decline to answer."""

import re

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


def is_non_answer(text: str) -> bool:
    """Whether a text only says that its writer has nothing to say, as "N/A", "No comment" and "[deleted]" do."""
    return len(text) <= _LONGEST_NON_ANSWER and bool(_NON_ANSWER.fullmatch(" ".join(text.replace("’", "'").split())))
