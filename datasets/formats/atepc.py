"""PyABSA's `.atepc`: a word, its tag and its label on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterator
from itertools import groupby

from aspectgraph.datasets.formats.opinions import word_spans
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, Span, check_text, excerpt
from aspectgraph.tables.source import Source

WORD = r"^\s*(\S+)\s+(O|[BI]-ASP)(?:\s+(\S+))?\s*$"


def _sentence(lines: list[str]) -> Example:
    tagged = []
    for line in lines:
        if not (found := re.match(WORD, line)):
            raise InputError(f"{excerpt(line.strip())} is not a word, a tag and a label. Write `tea B-ASP Positive`.")
        tagged.append(found.groups())
    check_text(text := " ".join(word for word, _, _ in tagged))
    # What stands for "no label" differs between releases, but plain words always carry it.
    unlabelled = {"-100", "-999", *(label for _, tag, label in tagged if tag == "O")}
    aspects: list[Aspect] = []
    first, inside = 0, False
    for (start, end), (_, tag, label) in zip(word_spans(text), tagged, strict=True):
        if tag == "I-ASP" and inside:
            aspects[-1] = Aspect((first, end), aspects[-1].label)
        elif tag != "O":
            aspects.append(Aspect((first := start, end), None if label in unlabelled else label))
        inside = tag != "O"
    return Example(text, tuple(aspects))


def _sentences(source: Source) -> Iterator[Example]:
    for filled, group in groupby(source.lines(), key=lambda entry: bool(entry[1].strip())):
        if filled:
            numbers, lines = zip(*group, strict=True)
            with source.row(f"line {numbers[0]}"):
                yield _sentence(list(lines))


def read_atepc(source: Source) -> Iterator[Example]:
    """A sentence is written once for each of its aspects, and is read as one."""
    for text, copies in groupby(_sentences(source), key=lambda example: example.text):
        labels: dict[Span | None, str | None] = {}
        for aspect in (aspect for copy in copies for aspect in copy.aspects):
            labels[aspect.span] = labels.get(aspect.span) or aspect.label
        yield Example(text, tuple(Aspect(span, label) for span, label in labels.items()))
