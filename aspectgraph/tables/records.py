"""JSON and JSON Lines that hold one record per row."""

from collections.abc import Callable, Iterator
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import excerpt
from aspectgraph.tables.columns import has_role
from aspectgraph.tables.source import Source, parse_json
from aspectgraph.tables.table import Row, Table, unique_names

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


def _regions(results: Any) -> list[dict[str, Any]]:
    """Label Studio's marked spans. A choice that was made for a span, such as its sentiment, is its label."""
    regions: dict[object, dict[str, Any]] = {}
    for number, result in enumerate(results if isinstance(results, list) else ()):
        if isinstance(result, dict) and isinstance(value := result.get("value"), dict) and "start" in value:
            regions.setdefault(str(result.get("id", number)), {}).update(value)
    return [
        {key: region.get(key) for key in ("start", "end", "text")}
        | {"label": region.get("choices", region.get("labels"))}
        for region in regions.values()
    ]


def _from_labelling_tool(record: Any) -> Any:
    """Label Studio's or doccano's task as a flat record, with its spans under `label`. Others stay as they are."""
    match record:
        case {"data": dict(data), "annotations": list(annotations)}:
            done = [one for one in annotations if isinstance(one, dict) and not one.get("was_cancelled")]
            return {"id": record.get("id")} | data | {"label": _regions(done[-1].get("result")) if done else []}
        case {"entities": list(spans), "relations": list(), **others} if "label" not in others:
            return others | {"label": spans}
        case {"entities": [{"start_offset": _}, *_] as spans, **others} if "label" not in others:
            return others | {"label": spans}
    return record


def json_lines(source: Source) -> Records:
    for place, line in source.filled_lines():
        try:
            yield place, _from_labelling_tool(parse_json(line))
        except InputError as error:
            yield place, error


def read_json_lines(source: Source) -> Table:
    return _table(lambda: json_lines(source), source)


def _as_list(document: Any) -> list[Any]:
    """The records of a list, of an object round a list, or of any of the forms that pandas writes."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    match document:  # pandas's "split"
        case {"columns": list(names), "data": list(rows)} if all(
            isinstance(r, list) and len(r) == len(names) for r in rows
        ):
            return [dict(zip(unique_names(map(str, names)), row, strict=True)) for row in rows]
    values = list(document.values())
    if isinstance(document.get("data"), dict) and "annotations" in document:  # One task of Label Studio's.
        return [document]
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1 and not any(name.lower() in ("text", "review", "sentence") for name in document):
        return lists[0]
    if values and all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
    if values and all(isinstance(value, dict) for value in values):
        # A column may lack some rows, so they are gathered from all the columns.
        index = list(dict.fromkeys(key for column in sorted(values, key=len, reverse=True) for key in column))
        if all(key.isdecimal() for key in index) or any(has_role(name, "text") for name in document):
            return [{name: column.get(key) for name, column in document.items()} for key in index]
        return values
    return [document]


def read_json(source: Source) -> Table:
    records = list(map(_from_labelling_tool, _as_list(source.json)))
    return _table(lambda: ((f"record {i}", record) for i, record in enumerate(records, 1)), source)
