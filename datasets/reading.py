"""Any file that we read, as examples or as a table. The format is found from the content."""

import re
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from aspectgraph.datasets.formats import arts, memd, oats, parsed, semeval, tagged
from aspectgraph.datasets.labels import unify_labels
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.source import Origin, Source
from aspectgraph.datasets.tables import delimited, records, sheets
from aspectgraph.datasets.tables.columns import Columns, cell_text
from aspectgraph.datasets.tables.frames import table_of_frame
from aspectgraph.datasets.tables.table import Row, Table
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Aspect, Example, excerpt
from aspectgraph.graphs.terms import find_term
from aspectgraph.progress import notice

TABLES: dict[str, Callable[[Source], Table]] = {
    "csv": delimited.read_delimited,
    "tsv": delimited.read_delimited,
    "lines": delimited.read_lines,
    "json": records.read_json,
    "jsonl": records.read_json_lines,
    "xlsx": sheets.read_workbook,
    "parquet": sheets.read_parquet,
}
CORPORA: dict[str, Callable[[Source], Iterator[Example]]] = {
    "semeval": semeval.read_semeval,
    "three-line": tagged.read_three_lines,
    "pyabsa": tagged.read_pyabsa,
    "aste": tagged.read_aste,
    "quads": tagged.read_quads,
    "word-tags": tagged.read_word_tags,
    "memd": memd.read_memd,
    "oats": oats.read_oats,
    "parsed-json": parsed.read_parsed_json,
    "conllu": parsed.read_conllu,
    "arts": arts.read_arts,
}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as a plain .xlsx or as CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"%PDF-": "a PDF. Give a table, or plain lines of text",
    b"\x89PNG": "a picture. Give a table, or plain lines of text",
}


def _json_format(source: Source, head: str, lines: list[str]) -> str:
    if all(re.search(rf'(?<!\\)"{key}"\s*:\s*\[', head) for key in ("token", "head", "deprel")):
        return "parsed-json"
    if all(re.search(rf'(?<!\\)"{key}"\s*:', head) for key in ("raw_words", "quadruples")):
        return "memd"
    several = sum(line.startswith("{") for line in lines) > 1 and not lines[0].rstrip().endswith(("[", "{"))
    if (several or source.path.suffix.lower() in (".jsonl", ".ndjson")) and not head.startswith("["):
        return "jsonl"
    first = next(iter(source.json.values()), None) if isinstance(source.json, dict) else None
    return "arts" if isinstance(first, dict) and {"sentence", "term", "from"} <= first.keys() else "json"


def detect_format(source: Source) -> str:
    if named := source.options.format:
        if named not in TABLES | CORPORA:
            raise InputError(f"There is no format {named!r}. Choose from: {', '.join(TABLES | CORPORA)}.")
        return named
    for magic, remedy in _UNREADABLE.items():
        if source.first_bytes.startswith(magic):
            raise source.error(f"It is {remedy}.")
    if source.first_bytes.startswith((b"PK\x03\x04", b"PAR1")):
        return "xlsx" if source.first_bytes.startswith(b"PK") else "parquet"
    head = source.head().lstrip()
    if len(re.findall("[\0-\x08\x0e-\x1a]", head[:1024])) > 4 + len(head[:1024]) // 32:
        raise source.error("It holds binary data, not text. Give a table, or name the --encoding.")
    lines = [line for line in re.split("[\r\n]+", head) if line.strip()][:60]

    def most(pattern: str, among: list[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in among) >= max(len(among), 1)

    if re.match(r"<(\?xml|!DOCTYPE|!--|sentences\b|Reviews\b)", head):
        return "oats" if " opinion_phrase_from=" in head else "semeval"
    if re.match(r'\{\s*["}]|\[\s*[{"\[\]]', head) or (head and source.path.suffix.lower() in (".json", ".jsonl")):
        return _json_format(source, head, lines)
    if most(r"^\d+([-.]\d+)?(\t[^\t]+){9}\s*$", [line for line in lines if not line.startswith("#")]):
        return "conllu"
    if most(r"####\s*\[", lines):
        return "quads" if re.search(r"""####\s*\[\s*[\[(]\s*['"]""", head) else "aste"
    if most(r"####\S+=(O|T-\w+)\b", lines):
        return "word-tags"
    if most(r"\[(B-)?ASP\]|\$LABEL\$|!sent!", lines):
        return "pyabsa"
    if most(r"\$T\$", lines[::3]) and most(r"^\s*[\w+-]+\s*$", lines[2::3]) and "$T$" not in lines[1]:
        return "three-line"
    return "csv"


def find_columns(source: Origin, table: Table, *, labelled: bool) -> Columns:
    try:
        return Columns.find(table.columns, source.options, labelled=labelled)
    except InputError as error:
        headless = " If each line is just a text, pass --format lines." * (
            isinstance(source, Source) and detect_format(source) == "csv"
        )
        raise source.error(f"{error}{headless}") from None


def _examples_in(source: Origin, table: Table) -> Iterator[Example]:
    columns = find_columns(source, table, labelled=True)
    repeated = []
    for place, cells, problem, _ in table.rows():
        with source.row(place):
            if problem:
                raise InputError(problem)
            text = columns.text_of(cells)
            label = None if columns.label is None else cell_text(cells[columns.label]).strip()
            wanted = columns.aspects_of(cells, text)
            if (wanted or label) and not text.strip():
                raise InputError("Its text is empty. Fill it in.")
            if wanted and label == "":
                raise InputError("Its label is empty. Fill it in.")
            if label and not wanted and columns.names_aspects:
                raise InputError("It has a label but no aspect. Fill that in, or write NULL for the whole text.")
            aspects = []
            for aspect in wanted:
                spans = find_term(text, aspect) if isinstance(aspect, str) else [aspect]
                if not spans:
                    raise InputError(f"The aspect {excerpt(aspect)} is not in the text. Correct it, or give offsets.")
                repeated += [place] * (len(spans) > 1)
                aspects.append(Aspect(spans[0], label))
            yield Example(text, tuple(aspects))
    if repeated:
        notice(
            f"{source.name}: in {len(repeated)} rows, from {repeated[0]} on, the aspect occurs more than once "
            "and the first occurrence was taken. An ordinal column, or start and end, chooses another."
        )


def examples_of(source: Source) -> list[Example]:
    kind = detect_format(source)
    examples = unify_labels(CORPORA[kind](source) if kind in CORPORA else _examples_in(source, TABLES[kind](source)))
    source.report_skipped()
    return examples


def examples_of_frame(frame: Any, options: ReadOptions) -> list[Example]:
    """The labelled examples in a pandas DataFrame, read as a table's are."""
    origin, table = Origin("The DataFrame", options), table_of_frame(frame)
    examples = unify_labels(_examples_in(origin, table))
    origin.report_skipped()
    return examples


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
