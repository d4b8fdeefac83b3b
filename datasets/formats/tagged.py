"""Lines that mark their own aspects: three-line `$T$` files, PyABSA's tags and ASTE's triplets."""

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import zip_longest

from aspectgraph.datasets.source import Source
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import CONFLICT, Aspect, Example, Span, check_span, excerpt

_POLARITIES = {"-1": "negative", "0": "neutral", "1": "positive"}
_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_BRACKET = re.compile("|".join(_BRACKETS))
_TAG = re.compile(r"\[(?:[BE]-)?ASP\]")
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


def _triplets(written: str) -> list[tuple[list[int], str]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            triplets = [(list(words), label) for words, _, label in ast.literal_eval(written.strip())]
        if all(isinstance(label, str) and all(type(n) is int for n in words) for words, label in triplets):
            return triplets
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        pass
    raise InputError(f"{excerpt(written)} is not a list of triplets like [([0, 1], [4], 'POS')]. Correct it.")


def read_aste(source: Source) -> Iterator[Example]:
    """An aspect with several opinions counts once, and is a conflict if they disagree."""
    for place, line in source.filled_lines():
        with source.row(place):
            if not (found := re.match(r"(.*)####(\s*\[[^#]*)", line)):
                raise InputError("It has no triplets. Write the text, then ####, then a list.")
            text = found[1]
            words = [match.span() for match in re.finditer(r"\S+", text)]
            labels: dict[Span | None, str] = {}
            for numbers, label in _triplets(found[2]):
                span = None
                if numbers not in ([], [-1]):
                    if not 0 <= numbers[0] <= numbers[-1] < len(words):
                        raise InputError(f"The words {numbers} lie outside the {len(words)} of the text.")
                    span = words[numbers[0]][0], words[numbers[-1]][1]
                labels[span] = label if labels.get(span, label) == label else CONFLICT
            yield Example(text, tuple(Aspect(span, label) for span, label in labels.items()))
