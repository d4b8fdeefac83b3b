"""JSON and JSON Lines that hold one record per row."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import excerpt
from aspectgraph.tables.columns import has_role
from aspectgraph.tables.marks import plain
from aspectgraph.tables.source import Source, parse_json
from aspectgraph.tables.table import SAMPLE_ROWS, Row, Table, unique_names

Records = Iterator[tuple[str, Any]]
# Feeds that were XML once wrap each value in an object, as in {"content": {"label": "..."}}.
_WRAPPERS = ("label", "value", "rendered", "$t", "#text")


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested objects as names with stops, such as `author.name`. Aspects and labels stay as they are."""
    flat = {}
    for key, value in record.items():
        if not isinstance(value, dict) or has_role(key, "aspect") or has_role(key, "label"):
            flat[prefix[:-1] if prefix and key in _WRAPPERS else prefix + key] = value
        else:
            flat |= _flat(value, f"{prefix}{key}.")
    return flat


def _has_text(record: Any, chosen: str | None) -> bool:
    names = (name for name, cell in record.items() if isinstance(cell, str)) if isinstance(record, dict) else ()
    return any(plain(name) == plain(chosen) if chosen else has_role(name.rpartition(".")[2], "text") for name in names)


def _unnested(record: Any, chosen: str | None) -> list[Any]:
    """The records with a text that lie inside one that has none, each with the outer one's plain fields."""
    if not isinstance(record, dict) or _has_text(record, chosen):
        return [record]
    if _has_text(flat := _flat(record), chosen):
        return [flat]
    lists = (
        [_flat(item) for item in cell if isinstance(item, dict)] for cell in flat.values() if isinstance(cell, list)
    )
    inner = [item for items in lists if any(_has_text(one, chosen) for one in items) for item in items]
    outer = {name: cell for name, cell in record.items() if not isinstance(cell, list | dict)}
    return [
        {f"outer.{name}" if name in item else name: cell for name, cell in outer.items()} | item for item in inner
    ] or [flat]


def _with_texts(records: Callable[[], Records], chosen: str | None) -> Callable[[], Records]:
    """The records, unnested if only that gives the first of them a text."""
    sample = [record for _, record in islice(records(), SAMPLE_ROWS)]
    if any(_has_text(record, chosen) for record in sample) or not any(
        _has_text(inner, chosen) for record in sample for inner in _unnested(record, chosen)
    ):
        return records
    return lambda: ((place, inner) for place, record in records() for inner in _unnested(record, chosen))


def _table(records: Callable[[], Records], source: Source) -> Table:
    """Records are objects, bare strings, or the `InputError` that reading one gave."""
    records = _with_texts(records, source.options.text_column)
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
        number = 0
        for place, record in records():
            # The records inside one record count on from its number.
            problem, number = None, max(number + 1, int(place.split()[-1]))
            if isinstance(record, str):
                record = {bare: record}
            elif isinstance(record, InputError):
                record, problem = {}, str(record)
            elif not isinstance(record, dict):
                record, problem = {}, f"{excerpt(record)} is not a record. Give an object or a string."
            yield Row(place, [record.get(name) for name in columns], problem, number)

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
