"""JSON and JSON Lines that hold one record per row."""

from collections.abc import Callable, Iterator
from typing import Any

from aspectgraph.datasets.source import Source, parse_json
from aspectgraph.datasets.tables.table import Row, Table
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import excerpt

Records = Iterator[tuple[str, Any]]


def _table(records: Callable[[], Records], source: Source) -> Table:
    """Records are objects, bare strings, or the `InputError` that reading one gave."""
    bare = source.options.text_column or "text"
    names: dict[str, None] = {}
    first_error = None
    for place, record in records():
        names |= dict.fromkeys(record if isinstance(record, dict) else [bare] * isinstance(record, str))
        if isinstance(record, InputError):
            first_error = first_error or source.error(str(record), place)
    if first_error and not names:
        raise first_error
    columns = list(names) or [bare]

    def rows() -> Iterator[Row]:
        for place, record in records():
            problem = None
            if isinstance(record, str):
                record = {bare: record}
            elif isinstance(record, InputError):
                record, problem = {}, str(record)
            elif not isinstance(record, dict):
                record, problem = {}, f"{excerpt(record)} is not a record. Give an object or a string."
            yield Row(place, [record.get(name) for name in columns], problem, int(place.split()[-1]))

    return Table(columns, rows)


def json_lines(source: Source) -> Records:
    for place, line in source.filled_lines():
        try:
            yield place, parse_json(line)
        except InputError as error:
            yield place, error


def read_json_lines(source: Source) -> Table:
    return _table(lambda: json_lines(source), source)


def _as_list(document: Any) -> list[Any]:
    """The records of a list, of an object of columns (pandas's default), or of an object round a list."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1 and not any(name.lower() in ("text", "review", "sentence") for name in document):
        return lists[0]
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        if all(key.isdecimal() for key in values[0]):
            return [{name: column.get(key) for name, column in document.items()} for key in values[0]]
        return values
    return [document]


def read_json(source: Source) -> Table:
    records = _as_list(source.json)
    return _table(lambda: ((f"record {i}", record) for i, record in enumerate(records, 1)), source)
