"""A user's file as a table, with the role of each column. The format is found from the content."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.tables import delimited, parquet, records, sheets
from aspectgraph.tables.answers import is_answers
from aspectgraph.tables.columns import Columns, has_role
from aspectgraph.tables.marks import cell_text, plain
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Origin, Source
from aspectgraph.tables.table import SAMPLE_ROWS, Table
from aspectgraph.text.headings import verdict_of

TABLES: dict[str, Callable[[Source], Table]] = {
    "csv": delimited.read_delimited,
    "tsv": delimited.read_delimited,
    "lines": delimited.read_lines,
    "json": records.read_json,
    "jsonl": records.read_json_lines,
    "xlsx": sheets.read_workbook,
    "parquet": parquet.read_parquet,
}
# Such a column may hold the review's own title, or the product's, so it is read only if it is asked for.
_TITLE = re.compile(r"(?:reviews? ?)?(?:title|headline|summary)|subject|pros|cons")
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as a plain .xlsx or as CSV",
    b"\x1f\x8b": "compressed twice. Unpack it first",
    **dict.fromkeys([b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"], "packed by zstd, 7-Zip or RAR. Unpack it first"),
    b"%PDF-": "a PDF. Give a table, or plain lines of text",
    b"\x89PNG": "a picture. Give a table, or plain lines of text",
}


def first_lines(source: Source) -> list[str]:
    return [line for line in re.split("[\r\n]+", source.head().lstrip()) if line.strip()][:60]


def table_format(source: Source) -> str:
    """The one of `TABLES` that the content looks like. What is neither a table nor text is refused."""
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
    if re.match(r"<|MIME-Version:", head) and re.search(r"(?i)<(html|table)\b", head) and re.search(r"(?i)<tr\b", head):
        raise source.error(
            "It is an HTML table, whatever its name. Open it in a spreadsheet, and save it as .xlsx or CSV."
        )
    if not (re.match(r'\{\s*["}]|\[\s*[{"\[\]]', head) or (head and source.suffix in (".json", ".jsonl"))):
        return "csv"
    lines = first_lines(source)
    several = sum(line.startswith("{") for line in lines) > 1 and not lines[0].rstrip().endswith(("[", "{"))
    return "jsonl" if (several or source.suffix in (".jsonl", ".ndjson")) and not head.startswith("[") else "json"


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
        headless = isinstance(origin, Source) and (options.format or table_format(origin)) == "csv"
        raise origin.error(f"{error}" + ' If each line is just a text, pass `format="lines"`.' * headless) from None
    if not options.text_column and not has_role(name := table.columns[columns.text], "text"):
        origin.tell(f"the texts are those in {name!r}, the only column of sentences.")
    if isinstance(origin, Source) and not (options.text_column or labelled or is_answers(table)):
        for i, title in enumerate(table.columns):
            if i != columns.text and _TITLE.fullmatch(plain(title)) and any(cell_text(cells[i]) for cells in sample):
                name = table.columns[columns.text]
                origin.tell(
                    f'{title!r} is not read. To read it too, pass `text_column="{title}"` and `text_column="{name}"`.'
                )
    heading = table.questions.get(columns.text, "")
    return replace(columns, verdict=verdict_of(heading) or verdict_of(table.columns[columns.text]))
