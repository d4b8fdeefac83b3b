"""Any file that we read, as examples or as a table. The format is found from the content."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

from aspectgraph.datasets.formats import opinions, parsed, semeval, tagged
from aspectgraph.datasets.labels import unify_labels
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example
from aspectgraph.tables import answers, delimited, parquet, records, sheets
from aspectgraph.tables.columns import Columns, cell_text, has_role
from aspectgraph.tables.frames import table_of_frame
from aspectgraph.tables.labelled import examples_in
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Origin, Source
from aspectgraph.tables.table import SAMPLE_ROWS, Row, Table

TABLES: dict[str, Callable[[Source], Table]] = {
    "csv": delimited.read_delimited,
    "tsv": delimited.read_delimited,
    "lines": delimited.read_lines,
    "json": records.read_json,
    "jsonl": records.read_json_lines,
    "xlsx": sheets.read_workbook,
    "parquet": parquet.read_parquet,
}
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
    "memd": opinions.read_memd,
    "parsed-json": parsed.read_parsed_json,
    "conllu": parsed.read_conllu,
}
FORMATS = (*TABLES, *_FILES, *_LINES)
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as a plain .xlsx or as CSV",
    b"\x1f\x8b": "compressed twice. Unpack it first",
    **dict.fromkeys([b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"], "packed by zstd, 7-Zip or RAR. Unpack it first"),
    b"%PDF-": "a PDF. Give a table, or plain lines of text",
    b"\x89PNG": "a picture. Give a table, or plain lines of text",
}


def _json_format(source: Source, head: str, lines: list[str]) -> str:
    if all(re.search(rf'(?<!\\)"{key}"\s*:\s*\[', head) for key in ("token", "head", "deprel")):
        return "parsed-json"
    if all(re.search(rf'(?<!\\)"{key}"\s*:', head) for key in ("raw_words", "quadruples")):
        return "memd"
    several = sum(line.startswith("{") for line in lines) > 1 and not lines[0].rstrip().endswith(("[", "{"))
    if (several or source.suffix in (".jsonl", ".ndjson")) and not head.startswith("["):
        return "jsonl"
    first = next(iter(source.json.values()), None) if isinstance(source.json, dict) else None
    return "arts" if isinstance(first, dict) and {"sentence", "term", "from"} <= first.keys() else "json"


def detect_format(source: Source) -> str:
    if named := source.options.format:
        if named not in FORMATS:
            raise InputError(f"There is no format {named!r}. Choose from: {', '.join(FORMATS)}.")
        return named
    for magic, remedy in _UNREADABLE.items():
        if source.first_bytes.startswith(magic):
            raise source.error(f"It is {remedy}.")
    if source.first_bytes[257:263] in (b"ustar\0", b"ustar "):
        raise source.error("It is a tar archive. Unpack it, and give its folder.")
    if source.first_bytes.startswith((b"PK\x03\x04", b"PAR1")):
        return "xlsx" if source.first_bytes.startswith(b"PK") else "parquet"
    head = source.head().lstrip()
    if len(re.findall("[\0-\x08\x0e-\x1a]", head[:1024])) > 4 + len(head[:1024]) // 32:
        raise source.error("It holds binary data, not text. Give a table, or name its encoding with `encoding=`.")
    lines = [line for line in re.split("[\r\n]+", head) if line.strip()][:60]

    def most(pattern: str, among: list[str]) -> bool:
        return 2 * sum(bool(re.search(pattern, line)) for line in among) >= max(len(among), 1)

    if re.match(r"<|MIME-Version:", head) and re.search(r"(?i)<(html|table)\b", head) and re.search(r"(?i)<tr\b", head):
        raise source.error(
            "It is an HTML table, whatever its name. Open it in a spreadsheet, and save it as .xlsx or CSV."
        )
    if re.match(r"<(\?xml|!DOCTYPE|!--|sentences\b|Reviews\b)", head):
        return "oats" if " opinion_phrase_from=" in head else "semeval"
    if re.match(r'\{\s*["}]|\[\s*[{"\[\]]', head) or (head and source.suffix in (".json", ".jsonl")):
        return _json_format(source, head, lines)
    if most(r"^\d+([-.]\d+)?(\t[^\t]+){9}\s*$", [line for line in lines if not line.startswith("#")]):
        return "conllu"
    if most(r"####\s*\[", lines):
        return "quads" if re.search(r"""####\s*\[\s*[\[(]\s*['"]""", head) else "aste"
    if most(r"####\S{1,200}=(O|T+-\w+)\b", lines):
        return "word-tags"
    if most(rf"\t{opinions.ACOS_QUAD}\s*$", lines):
        return "acos"
    if most(tagged.ATEPC_WORD, lines) and re.search(r"\sB-ASP\b", head):
        return "atepc"
    if most(r"\[(B-)?ASP\]|\$LABEL\$|!sent!", lines):
        return "pyabsa"
    if most(r"\$T\$", lines[::3]) and most(r"^\s*[\w+-]+\s*$", lines[2::3]) and "$T$" not in lines[1]:
        return "three-line"
    return "csv"


def _empty_texts(table: Table, sample: list[list[Any]]) -> list[int]:
    """The columns with a text's name that are empty in every row. Only if the sample is does it read on."""
    empty = [i for i, name in enumerate(table.columns) if has_role(name, "text")]
    for cells in chain(sample, (row.cells for row in table.rows())):
        if not (empty := [i for i in empty if not cell_text(cells[i]).strip()]):
            break
    return empty


def find_columns(origin: Origin, table: Table, *, labelled: bool, options: ReadOptions | None = None) -> Columns:
    """`options` stand in for the origin's own."""
    sample, options = [row.cells for row in islice(table.rows(), SAMPLE_ROWS)], options or origin.options
    # A frame may be one batch of many, in which the texts just happen to be missing.
    empty = _empty_texts(table, sample) if isinstance(origin, Source) and not options.text_column else []
    try:
        columns = Columns.find(table.columns, options, labelled=labelled, sample=sample, empty=empty)
    except InputError as error:
        headless = isinstance(origin, Source) and detect_format(origin) == "csv"
        raise origin.error(f"{error}" + ' If each line is just a text, pass `format="lines"`.' * headless) from None
    if not options.text_column and not has_role(name := table.columns[columns.text], "text"):
        origin.tell(f"the texts are those in {name!r}, the only column of sentences.")
    return columns


def _labelled(origin: Origin, examples: Iterator[Example]) -> list[Example]:
    unified = unify_labels(examples)
    origin.report_skipped()
    return unified


def labelled_table(origin: Origin, table: Table) -> tuple[Table, Columns]:
    """A table with its columns' roles. In one that `predict` wrote, the label is `prediction`."""
    options = origin.options
    if answers.is_answers(table):
        text = (
            None
            if answers.TEXT_COLUMN in answers.our_names(table)
            else find_columns(origin, table, labelled=False).text
        )
        table, options = answers.restored(table, options, text)
    return table, find_columns(origin, table, labelled=True, options=options)


def _examples_in(origin: Origin, table: Table) -> list[Example]:
    return _labelled(origin, examples_in(origin, *labelled_table(origin, table)))


def examples_of(source: Source) -> list[Example]:
    kind = detect_format(source)
    if kind in TABLES:
        return _examples_in(source, TABLES[kind](source))
    return _labelled(
        source, _FILES[kind](source) if kind in _FILES else source.each(source.filled_lines(), _LINES[kind])
    )


def examples_of_frame(frame: Any, options: ReadOptions) -> list[Example]:
    """The labelled examples in a pandas DataFrame, read as a table's are."""
    return _examples_in(Origin("The DataFrame", options), table_of_frame(frame))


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
