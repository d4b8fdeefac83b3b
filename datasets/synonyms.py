"""A file of names, each with its terms, as for synonyms and topics."""

from pathlib import Path

from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.source import Source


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
            name, colon, terms = line.strip().partition(":")
            if not name.startswith("#"):
                if not name or ("," in name and not colon):
                    raise source.error("Write a name, a colon and its synonyms, as in `price: cost, value`.", place)
                groups.setdefault(name.strip(), []).extend(filter(None, map(str.strip, terms.split(","))))
    if not groups:
        raise source.error("It names no aspects. Write lines such as `price: cost, value`.")
    return groups
