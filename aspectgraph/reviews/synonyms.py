"""A file of names, each with its terms, as for synonyms and topics."""

import re
from pathlib import Path

from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source


def _terms(written: str) -> list[str]:
    """A spreadsheet saves such a line with its own separator, and with quotes."""
    return [term for part in re.split("[,;|\t，]", written) if (term := part.strip().strip('"“”[] '))]


def read_synonyms(path: Path) -> dict[str, list[str]]:
    """Lines such as `price: cost, value`, or a JSON object of lists."""
    source = Source(path, ReadOptions())
    if any(line.lstrip().startswith("{") for line in source.head().splitlines()):
        groups = source.json
        lists = groups.values() if isinstance(groups, dict) else [None]
        if not all(isinstance(terms, list) and all(isinstance(t, str) for t in terms) for terms in lists):
            raise source.error('Each name needs a list of terms, as in {"price": ["cost", "value"]}.')
    else:
        groups = {}
        for place, line in source.filled_lines():
            name, colon, terms = line.strip().replace("：", ":").partition(":")
            if not name.startswith(("#", "```")) and (colon or _terms(name)):
                if len(_terms(name)) != 1 and not (colon and name.strip()):
                    raise source.error("Write a name, a colon and its synonyms, as in `price: cost, value`.", place)
                name = re.sub(r"^[-*•] ", "", name.strip(' ",;\t'))
                groups.setdefault(name, []).extend(_terms(terms))
    if not groups:
        raise source.error("It names no aspects. Write lines such as `price: cost, value`.")
    return groups
