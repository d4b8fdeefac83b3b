"""Lines that tag their own aspects: three-line `$T$` files, PyABSA's tags and `.atepc`, and tagged words."""

import re
from collections.abc import Iterator
from itertools import groupby, zip_longest

from aspectgraph.datasets.formats.opinions import word_spans
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, Opinion, Span, check_span, check_text, excerpt
from aspectgraph.tables.source import Source
from aspectgraph.text.terms import occurrences

_POLARITIES = {"-1": "negative", "0": "neutral", "1": "positive"}
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_BRACKET = re.compile("|".join(_BRACKETS))
_TAG = re.compile(r"\[(?:[BE]-)?ASP\]")
ATEPC_WORD = r"^\s*(\S+)\s+(O|[BI]-ASP)(?:\s+(\S+))?\s*$"
HU_LIU_FEATURE = r"([^,\[\]#]{1,100})[\[{]([-+])\d?[\]}]"
_LABELS = re.compile(r"\$LABEL\$|!sent!")


def _unescape(text: str) -> str:
    return _BRACKET.sub(lambda match: _BRACKETS[match[0]], text)


def read_three_lines(source: Source) -> Iterator[Example]:
    """Where `$T$` stands more than once, the term fills each place and the first is the aspect."""
    lines = source.filled_lines()
    records = list(zip_longest(lines, lines, lines, fillvalue=("", "")))
    signed = {label.strip() for _, _, (_, label) in records} <= {*_POLARITIES, ""}
    for (place, template), (_, term), (_, label) in records:
        with source.row(place):
            if "$T$" not in template or not label:
                raise InputError("A record needs three lines: a text that holds $T$, the term, and the label.")
            template, term, label = _unescape(template), _unescape(term.strip()), label.strip()
            text, start = template.replace("$T$", term), template.index("$T$")
            span = check_span(text, (start, start + len(term)))
            yield Example(text, (Aspect(span, _POLARITIES[label] if signed else label),))


def pyabsa_line(line: str) -> Example:
    marked, *rest = _LABELS.split(line, maxsplit=1)
    parts = _TAG.split(_unescape(marked.rstrip() if rest else marked))
    if len(parts) % 2 == 0:
        raise InputError("An aspect's tag is not closed. Write [B-ASP]term[E-ASP].")
    text, spans, position = "".join(parts), [], 0
    for number, part in enumerate(parts):
        if number % 2:
            start = position + len(part) - len(part.lstrip())
            spans.append(check_span(text, (start, position + len(part.rstrip()))))
        position += len(part)
    labels = [label.strip() for label in rest[0].split(",")] if rest else [None] * len(spans)
    if spans and len(labels) != len(spans):
        raise InputError(f"There are {len(spans)} aspects but {len(labels)} labels. Give one each.")
    return Example(text, tuple(Aspect(span, label) for span, label in zip(spans, labels, strict=False)))


def _runs(words: list[Span], tags: list[str]) -> list[tuple[str, Span]]:
    """Each run of words that have one tag other than O, with its offsets."""
    runs = [
        (tag, [span for span, _ in run]) for tag, run in groupby(zip(words, tags, strict=True), lambda pair: pair[1])
    ]
    return [(tag, (spans[0][0], spans[-1][1])) for tag, spans in runs if tag != "O"]


def word_tags_line(line: str) -> Example:
    """`text####word=O word=T-POS`. A run of one tag is one aspect, and the text is made of the tagged words.

    In ASTE-V1 a third part tags the opinions: `S` goes with the aspect `T`, `SS` with `TT`, and so on.
    """
    parts = [re.findall(r"(\S{1,200}?)=(O|T+-\w+|S+)(?!\S)", part) for part in line.split("####")[1:]]
    tagged, *others = [part for part in parts if part] or [[]]
    if not tagged:
        raise InputError("It has no tags. Write the text, then ####, then each word as word=O or word=T-POS.")
    if others and len(others[0]) != len(tagged):
        raise InputError("Its aspects and its opinions tag different numbers of words. Tag each word in both.")
    check_text(text := " ".join(word for word, _ in tagged))
    phrases = _runs(word_spans(text), [tag for _, tag in others[0]]) if others else []
    aspects = []
    for tag, span in _runs(word_spans(text), [tag for _, tag in tagged]):
        letters, _, label = tag.partition("-")
        opinions = tuple(Opinion(words, label) for own, words in phrases if len(own) == len(letters))
        aspects.append(Aspect(span, label or None, opinions=opinions))
    return Example(text, tuple(aspects))


def _atepc_sentence(paragraph: str) -> Example:
    tagged = []
    for line in paragraph.split("\n"):
        if not (found := re.match(ATEPC_WORD, line)):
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


def read_atepc(source: Source) -> Iterator[Example]:
    """A word, its tag and its label on each line. A sentence is written once for each aspect, and read as one."""
    for text, copies in groupby(source.each(source.paragraphs(), _atepc_sentence), key=lambda example: example.text):
        labels: dict[Span | None, str | None] = {}
        for aspect in (aspect for copy in copies for aspect in copy.aspects):
            labels[aspect.span] = labels.get(aspect.span) or aspect.label
        yield Example(text, tuple(Aspect(span, label) for span, label in labels.items()))


def _hu_liu_line(line: str) -> Example:
    features, marker, text = line.partition("##")
    if not marker:
        raise InputError("It has no ##. Write the features, then ##, then the text, as in `lens[+2]##a fine lens`.")
    check_text(text)
    said = (
        (next(iter(occurrences(text, term.strip())), None), "positive" if sign == "+" else "negative")
        for term, sign in re.findall(HU_LIU_FEATURE, features)
    )
    return Example(text, tuple(Aspect(span, label) for span, label in dict.fromkeys(said)))


def read_hu_liu(source: Source) -> Iterator[Example]:
    """`lens[+2]##text`. A feature that the text doesn't name is a NULL target. Titles and comments are no examples."""
    lines = (entry for entry in source.filled_lines() if "##" in entry[1] or not entry[1].startswith(("[t]", "*")))
    return source.each(lines, _hu_liu_line)
