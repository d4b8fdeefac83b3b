"""pandas in, pandas out."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas

from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.tables.columns import Columns
from aspectgraph.datasets.tables.table import Row
from aspectgraph.errors import InputError
from aspectgraph.inference.rows import Query, answers_of, cells_of, output_columns, request_chunks

_DTYPES = {int: "Int64", float: "float64", str: pandas.Series([""]).dtype}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_plain(item) for item in value.tolist()]
    return None if value is pandas.NA or value is pandas.NaT else value


def predict_frame(
    model: Any,
    frame: Any,
    text: str | None,
    aspect: str | None,
    aspects: Any,
    inflections: bool,
    workers: int | None,
) -> Any:
    if not isinstance(frame, pandas.DataFrame):
        raise InputError(f"This is a {type(frame).__name__}, not a DataFrame. For a sequence of texts, use `pipe`.")
    names = [str(name) for name in frame.columns]
    text, aspect = (None if name is None else str(name) for name in (text, aspect))
    try:
        columns = Columns.find(names, ReadOptions(text, aspect), labelled=False)
    except InputError as error:
        raise InputError(str(error).replace("--text-column", "text=").replace("--aspect-column", "aspect=")) from None
    query = Query(aspects if aspects is None or isinstance(aspects, str | dict) else list(aspects), inflections)
    rows = (Row("", [_plain(cell) for cell in cells]) for cells in frame.itertuples(index=False, name=None))
    finish = partial(answers_of, len(model.labels))
    chunks = model.predictor.stream(
        request_chunks(rows, columns, query), finish, workers=workers, inflections=inflections
    )
    found = [
        [row, *cells_of(answer, query)] for row, answers in enumerate(chain.from_iterable(chunks)) for answer in answers
    ]

    inputs, ours = output_columns(names, model.labels, query)
    answered = pandas.DataFrame(found, columns=list(ours)).astype({name: _DTYPES[kind] for name, kind in ours.items()})
    answered["row"] = answered["row"].astype("int64")
    labels = [old if new == name else new for old, name, new in zip(frame.columns, names, inputs, strict=True)]
    passed = frame.iloc[answered["row"].to_numpy()].set_axis(labels, axis=1).reset_index(drop=True)
    return pandas.concat([passed, answered], axis=1)
