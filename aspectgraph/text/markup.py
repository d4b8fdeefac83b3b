"""The rules of `markup.toml`, which take out of a text what its writer didn't say."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

Edit = tuple[int, int, str]


class Rule(NamedTuple):
    """One entry of `markup.toml`, which explains the fields."""

    name: str
    cues: list[str]
    pattern: re.Pattern[str]
    example: list[str]
    near_miss: str
    replacement: str = ""
    may_empty: bool = False

    def edits(self, text: str) -> list[Edit]:
        """The spans to replace, each with its new text. There are none if they would take the last word away."""
        groups = range(1, self.pattern.groups + 1) or [0]
        spans = [found.span(group) for found in self.pattern.finditer(text) for group in groups if found[group]]
        if spans and not self.may_empty:
            edges = [0, *(edge for span in spans for edge in span), len(text)]
            left = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
            if not any(letter.isalpha() for part in left for letter in part):
                return []
        return [(start, end, self.replacement) for start, end in spans]


RULES = [
    Rule(name, **entry | {"pattern": re.compile(entry["pattern"], re.MULTILINE | re.VERBOSE)})
    for name, entry in tomllib.loads(Path(__file__).with_name("markup.toml").read_text("utf-8")).items()
]
