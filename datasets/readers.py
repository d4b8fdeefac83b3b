"""The field's labelled formats, and users' tables, as examples. The format is found from the content."""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from aspectgraph.datasets.formats import opinions, parsed, semeval, tagged
from aspectgraph.datasets.labels import mistyped_labels, unify_labels
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.tables.labelled import examples_in
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.readers import TABLES, first_lines, table_format
from aspectgraph.tables.source import Origin, Source
from aspectgraph.tables.table import Row, Table, table_of_frame

# The formats in which each line is an example, and those that are read as a whole.
_LINES = {
    "pyabsa": tagged.pyabsa_line,
    "word-tags": tagged.word_tags_line,
    "aste": opinions.aste_line,
    "quads": opinions.quads_line,
    "acos": opinions.acos_line,
}
_FILES = {
    "semeval": semeval.read_semeval,
    "oats": semeval.read_oats,
    "arts": semeval.read_arts,
    "three-line": tagged.read_three_lines,
    "atepc": tagged.read_atepc,
    "hu-liu": tagged.read_hu_liu,
    "memd": opinions.read_memd,
    "parsed-json": parsed.read_parsed_json,
    "conllu": parsed.read_conllu,
}
FORMATS = (*TABLES, *_FILES, *_LINES)


def _json_format(source: Source, head: str, kind: str) -> str:
    if all(re.search(rf'(?<!\\)"{key}"\s*:\s*\[', head) for key in ("token", "head", "deprel")):
        return "parsed-json"
    if all(re.search(rf'(?<!\\)"{key}"\s*:', head) for key in ("raw_words", "quadruples")):
        return "memd"
    if kind == "jsonl":
        return "jsonl"
    first = next(iter(source.json.values()), None) if isinstance(source.json, dict) else None
    return "arts" if isinstance(first, dict) and {"sentence", "term", "from"} <= first.keys() else "json"


def detect_format(source: Source) -> str:
    if named := source.options.format:
        if named not in FORMATS:
            raise InputError(f"There is no format {named!r}. Choose from: {', '.join(FORMATS)}.")
        return named
    if (kind := table_format(source)) in ("xlsx", "parquet"):
        return kind
    head, lines = source.head().lstrip(), first_lines(source)

    def most(pattern: str, among: list[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in among) >= max(len(among), 1)

    if re.match(r"<(\?xml|!DOCTYPE|!--|sentences\b|Reviews\b)", head):
        return "oats" if " opinion_phrase_from=" in head else "semeval"
    if kind != "csv":
        return _json_format(source, head, kind)
    if most(r"^\d+([-.]\d+)?(\t[^\t]+){9}\s*$", [line for line in lines if not line.startswith("#")]):
        return "conllu"
    if most(r"####\s*\[", lines):
        return "quads" if re.search(r"""####\s*\[\s*[\[(]\s*['"]""", head) else "aste"
    if most(r"####\S{1,200}=(O|T+-\w+)\b", lines):
        return "word-tags"
    if most(rf"\t{opinions.ACOS_QUAD}\s*$", lines):
        return "acos"
    if most(r"##|^\[t\]|^\*", lines) and re.search(r"\[[-+]\d\](?:\[\w+\])* ?##", head):
        return "hu-liu"
    if most(tagged.ATEPC_WORD, lines) and re.search(r"\sB-ASP\b", head):
        return "atepc"
    if most(r"\[(B-)?ASP\]|\$LABEL\$|!sent!", lines):
        return "pyabsa"
    if most(r"\$T\$", lines[::3]) and most(r"^\s*[\w+-]+\s*$", lines[2::3]) and "$T$" not in lines[1]:
        return "three-line"
    return "csv"


def _labelled(origin: Origin, examples: Iterator[Example], learner: Sequence[str] | None) -> list[Example]:
    placed = [(example, origin.place) for example in examples]
    unified = unify_labels((example for example, _ in placed), learner or ())
    slips, kept = {} if learner is None else mistyped_labels(unified, learner), []
    for example, (_, place) in zip(unified, placed, strict=True):
        with origin.row(place):
            if slip := next((slips[aspect.label] for aspect in example.aspects if aspect.label in slips), None):
                raise InputError(slip)
            kept.append(example)
    origin.report_skipped()
    return kept


def examples_of(source: Source, learner: Sequence[str] | None = None) -> list[Example]:
    """If a model is to learn the examples, `learner` holds the labels that it has, and a mistyped label is refused."""
    kind = detect_format(source)
    if kind in TABLES:
        return _labelled(source, examples_in(source, TABLES[kind](source)), learner)
    examples = _FILES[kind](source) if kind in _FILES else source.each(source.filled_lines(), _LINES[kind])
    return _labelled(source, examples, learner)


def examples_of_frame(frame: Any, options: ReadOptions, learner: Sequence[str] | None = None) -> list[Example]:
    """The labelled examples in a pandas DataFrame, read as a table's are."""
    origin = Origin("The DataFrame", options)
    return _labelled(origin, examples_in(origin, table_of_frame(frame)), learner)


def read_examples(path: str | PathLike[str], **options: Any) -> list[Example]:
    """Every text in a file, with its aspects. Texts without any, and `conflict` terms, are kept.

    `docs/formats.md` lists the formats, and the `options` that settle an ambiguous file.
    """
    return examples_of(Source(Path(path), ReadOptions.of(options)))


def table_of(source: Source) -> Table:
    """A file as rows. A corpus format gives a row per aspect."""
    kind = detect_format(source)
    if kind in TABLES:
        return TABLES[kind](source)
    cells: list[list[Any]] = []
    for example in examples_of(source):
        for aspect in example.aspects:
            term = "NULL" if aspect.span is None else example.text[slice(*aspect.span)]
            cells.append([example.text, term, *(aspect.span or (None, None)), aspect.label])
        if not example.aspects:
            cells.append([example.text, None, None, None, None])
    rows = [Row(f"row {number}", row, None, number) for number, row in enumerate(cells, 1)]
    if all(row[1] is None for row in cells):
        return Table(["text"], lambda: (row._replace(cells=row.cells[:1]) for row in rows))
    return Table(["text", "term", "from", "to", "label"], lambda: iter(rows))
