"""The formats that mark each opinion's words: triplets, quadruples, ACOS and MEMD-ABSA; and M-ABSA, which is akin."""

import re
from collections.abc import Iterable, Iterator, Sequence

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import CONFLICT, Aspect, Example, Opinion, Span, check_text, excerpt
from aspectgraph.graphs.vocabulary import SENTIMENTS
from aspectgraph.tables.source import Source, parse_literal, whole_number
from aspectgraph.text.terms import nearest, occurrences

ACOS_QUAD = r"(-1|\d{1,7}),(-1|\d{1,7}) (\S+) ([012]) (-1|\d{1,7}),(-1|\d{1,7})"
# No valid Python, since a translated term such as `l'écran` keeps its apostrophe between single quotes.
_MABSA_TRIPLET = re.compile(r"""\[\s*['"]([^\[\]]*?)['"],\s*['"]([^'"]*)['"],\s*['"](\w+) ?['"]\s*\]""")
_IMPLICIT = ("NULL", "")


def merged(annotations: Iterable[tuple[Span | None, Opinion]]) -> tuple[Aspect, ...]:
    """One aspect per target, with all its opinions. It is a conflict if they disagree; all NULLs are one target."""
    targets: dict[Span | None, list[Opinion]] = {}
    for target, opinion in annotations:
        targets.setdefault(target, []).append(opinion)
    return tuple(
        Aspect(span, said[0].label if len({o.label for o in said}) == 1 else CONFLICT, opinions=tuple(said))
        for span, said in targets.items()
    )


def word_spans(text: str) -> list[Span]:
    return [match.span() for match in re.finditer(r"\S+", text)]


def between(words: list[Span], first: int, last: int) -> Span | None:
    """The offsets from one word to another, both included. A first word of -1 means none."""
    if first == -1:
        return None
    if not 0 <= first <= last < len(words):
        raise InputError(f"The words {first} to {last} lie outside the {len(words)} of the text. Correct them.")
    return words[first][0], words[last][1]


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


def aste_line(line: str) -> Example:
    """Triplets of the aspect's words, the opinion's words and the label."""
    text, triplets = _annotated(line, 3, "[([0, 1], [4], 'POS')]")
    words = word_spans(text)
    said = ((_numbered(words, a), Opinion(_numbered(words, o), str(label))) for a, o, label in triplets)
    return Example(text, merged(said))


def quads_line(line: str) -> Example:
    """Quadruples that quote their words. Where those occur more than once, the closest pair is meant."""
    text, quads = _annotated(line, 4, "[['screen', 'display', 'positive', 'bright']]")
    annotations = []
    for term, category, label, phrase in (map(str, quad) for quad in quads):
        targets = [] if term in _IMPLICIT else occurrences(text, term)
        if term not in _IMPLICIT and not targets:
            raise InputError(f"The aspect {excerpt(term)} is not in the text. Correct it, or write NULL.")
        target, words = nearest(targets, [] if phrase in _IMPLICIT else occurrences(text, phrase))
        annotations.append((target, Opinion(words, label, category)))
    return Example(text, merged(annotations))


def acos_line(line: str) -> Example:
    """A text, and after each tab a quadruple. Its numbers count words, and the ends are exclusive."""
    text, *cells = line.rstrip().split("\t")
    check_text(text)
    words, annotations = word_spans(text), []
    for cell in cells:
        if not (quad := re.fullmatch(ACOS_QUAD, cell.strip())):
            raise InputError(f"{excerpt(cell)} is not a quadruple like '1,2 FOOD#QUALITY 2 3,4'. Correct it.")
        target, phrase = (between(words, int(quad[i]), int(quad[i + 1]) - 1) for i in (1, 5))
        annotations.append((target, Opinion(phrase, SENTIMENTS[int(quad[4])], quad[3])))
    return Example(text, merged(annotations))


def _span(words: list[Span], place: dict[str, object]) -> Span | None:
    return between(words, whole_number(place["from"], "first word"), whole_number(place["to"], "last word") - 1)


def read_memd(source: Source) -> Iterator[Example]:
    if not isinstance(source.json, list):
        raise source.error("It is not a list of sentences. Give MEMD-ABSA's format, or a table.")
    for number, record in enumerate(source.json, 1):
        with source.row(f"record {number}"):
            try:
                check_text(text := record["raw_words"])
                words = word_spans(text)
                aspects = merged(
                    (_span(words, q["aspect"]), Opinion(_span(words, q["opinion"]), str(q["sentiment"]), q["category"]))
                    for q in record["quadruples"]
                )
            except (KeyError, TypeError):
                raise InputError(
                    "It needs raw_words, and quadruples of aspect, category, opinion and sentiment. Correct it."
                ) from None
            yield Example(text, aspects)


def mabsa_examples(content: str) -> Iterator[Example]:
    """M-ABSA's lines, `text####[['term', 'category', 'sentiment']]`. A term that its text lacks is left out.

    Every line gives an example, so that the translations stay in step with the English.
    """
    for line in content.rstrip("\n").split("\n"):
        text, _, triplets = line.rpartition("####")
        annotations = (
            (span, Opinion(None, label.lower(), category))
            for term, category, label in _MABSA_TRIPLET.findall(triplets)
            for span in ([None] if term == "NULL" else occurrences(text, term.strip())[:1])
        )
        yield Example(text, merged(annotations))
