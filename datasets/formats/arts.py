"""The JSON of the Aspect Robustness Test Set."""

import re
from collections.abc import Iterator

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, check_span, excerpt
from aspectgraph.tables.source import Source, whole_number


def read_arts(source: Source) -> Iterator[Example]:
    """A few published offsets are wrong. So the term's nearest occurrence is taken, or without one the offsets."""
    if not isinstance(source.json, dict):
        raise source.error("It is not an object of records by id, as ARTS is. Leave `format=` out.")
    for key, record in source.json.items():
        with source.row(f"record {excerpt(key)}"):
            text, term = (record.get(name) if isinstance(record, dict) else None for name in ("sentence", "term"))
            if not (isinstance(text, str) and isinstance(term, str) and term.strip()):
                raise InputError("It lacks a sentence or a term. Add them.")
            start, end = (whole_number(record.get(name), f"{name} offset") for name in ("from", "to"))
            term_pattern = r"\s*".join(map(re.escape, "".join(term.split())))
            found = [match.span() for match in re.finditer(term_pattern, text, re.IGNORECASE)]
            span = check_span(text, min(found, key=lambda span: abs(span[0] - start), default=(start, end)))
            label = None if record.get("polarity") is None else str(record["polarity"])
            yield Example(text, (Aspect(span, label, group=re.sub(r"_adv\d+$", "", key)),))
