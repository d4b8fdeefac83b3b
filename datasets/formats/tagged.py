"""Lines that mark their own aspects: three-line `$T$` files, PyABSA's tags, triplets, quadruples and tagged words."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest

from aspectgraph.datasets.formats.opinions import between, merged, nearest, occurrences, word_spans
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, Opinion, Span, check_span, check_text, excerpt
from aspectgraph.tables.source import Source, parse_literal

_POLARITIES = {"-1": "negative", "0": "neutral", "1": "positive"}
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_BRACKET = re.compile("|".join(_BRACKETS))
_TAG = re.compile(r"\[(?:[BE]-)?ASP\]")
_LABELS = re.compile(r"\$LABEL\$|!sent!")
ACOS_QUAD = r"(-1|\d{1,7}),(-1|\d{1,7}) (\S+) ([012]) (-1|\d{1,7}),(-1|\d{1,7})"
_IMPLICIT = ("NULL", "")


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


def read_pyabsa(source: Source) -> Iterator[Example]:
    for place, line in source.filled_lines():
        with source.row(place):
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
            yield Example(text, tuple(Aspect(span, label) for span, label in zip(spans, labels, strict=False)))


def _annotated(line: str, size: int, like: str) -> tuple[str, list[Sequence[object]]]:
    """The text before `####`, and the list after it of tuples that have this size."""
    if not (found := re.match(r"(?>(.*)####(?=\s*\[))(.*\])", line)):
        raise InputError(f"It has no list. Write the text, then ####, then a list like {like}.")
    check_text(found[1])
    items = parse_literal(found[2])
    if not isinstance(items, list) or not all(isinstance(item, list | tuple) and len(item) == size for item in items):
        raise InputError(f"{excerpt(found[2])} is not a list like {like}. Correct it.")
    return found[1], items


def _numbered(words: list[Span], numbers: object) -> Span | None:
    if not isinstance(numbers, list | tuple) or not all(type(n) is int for n in numbers):
        raise InputError(f"{excerpt(numbers)} is not a list of words' numbers, like [0, 1]. Correct it.")
    return between(words, numbers[0], numbers[-1]) if numbers else None


def read_aste(source: Source) -> Iterator[Example]:
    """Triplets of the aspect's words, the opinion's words and the label."""
    for place, line in source.filled_lines():
        with source.row(place):
            text, triplets = _annotated(line, 3, "[([0, 1], [4], 'POS')]")
            words = word_spans(text)
            said = ((_numbered(words, a), Opinion(_numbered(words, o), str(label))) for a, o, label in triplets)
            yield Example(text, merged(said))


def read_quads(source: Source) -> Iterator[Example]:
    """Quadruples that quote their words. Where those occur more than once, the closest pair is meant."""
    for place, line in source.filled_lines():
        with source.row(place):
            text, quads = _annotated(line, 4, "[['screen', 'display', 'positive', 'bright']]")
            annotations = []
            for term, category, label, phrase in (map(str, quad) for quad in quads):
                targets = [] if term in _IMPLICIT else occurrences(text, term)
                if term not in _IMPLICIT and not targets:
                    raise InputError(f"The aspect {excerpt(term)} is not in the text. Correct it, or write NULL.")
                target, words = nearest(targets, [] if phrase in _IMPLICIT else occurrences(text, phrase))
                annotations.append((target, Opinion(words, label, category)))
            yield Example(text, merged(annotations))


def _runs(words: list[Span], tags: list[str]) -> list[tuple[str, Span]]:
    """Each run of words that have one tag other than O, with its offsets."""
    runs = [
        (tag, [span for span, _ in run]) for tag, run in groupby(zip(words, tags, strict=True), lambda pair: pair[1])
    ]
    return [(tag, (spans[0][0], spans[-1][1])) for tag, spans in runs if tag != "O"]


def read_word_tags(source: Source) -> Iterator[Example]:
    """`text####word=O word=T-POS`. A run of one tag is one aspect, and the text is made of the tagged words.

    In ASTE-V1 a third part tags the opinions: `S` goes with the aspect `T`, `SS` with `TT`, and so on.
    """
    for place, line in source.filled_lines():
        with source.row(place):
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
            yield Example(text, tuple(aspects))


def read_acos(source: Source) -> Iterator[Example]:
    """A text, and after each tab a quadruple. Its numbers count words, and the ends are exclusive."""
    for place, line in source.filled_lines():
        with source.row(place):
            text, *cells = line.rstrip().split("\t")
            check_text(text)
            words, annotations = word_spans(text), []
            for cell in cells:
                if not (quad := re.fullmatch(ACOS_QUAD, cell.strip())):
                    raise InputError(f"{excerpt(cell)} is not a quadruple like '1,2 FOOD#QUALITY 2 3,4'. Correct it.")
                target, phrase = (between(words, int(quad[i]), int(quad[i + 1]) - 1) for i in (1, 5))
                annotations.append((target, Opinion(phrase, _POLARITIES[str(int(quad[4]) - 1)], quad[3])))
            yield Example(text, merged(annotations))
