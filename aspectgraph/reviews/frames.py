"""pandas in, pandas out."""

from collections.abc import Mapping
from itertools import chain, repeat
from os import PathLike
from pathlib import Path
from typing import Any

import pandas

from aspectgraph.errors import InputError
from aspectgraph.inference.predictor import Predictor
from aspectgraph.inference.requests import Aspects, TopicSeeds, in_lists
from aspectgraph.reviews.rows import TableQuery, answers_of, cells_of, output_columns, requests_of, stream_rows
from aspectgraph.reviews.synonyms import read_synonyms
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.readers import find_columns
from aspectgraph.tables.source import Origin
from aspectgraph.tables.table import table_of_frame

_DTYPES = {int: "Int64", float: "float64", str: pandas.Series([""]).dtype}


def predict_frame(
    predictor: Predictor,
    frame: pandas.DataFrame,
    text: str | None,
    aspect: str | None,
    topics: TopicSeeds | str | PathLike[str] | None,
    workers: int | None,
    aspects: Aspects,
    **asked: Any,
) -> pandas.DataFrame:
    topics = read_synonyms(Path(topics)) if isinstance(topics, str | PathLike) else topics
    query = TableQuery(aspects=dict(aspects) if isinstance(aspects, Mapping) else aspects, topics=topics, **asked)
    if not isinstance(frame, pandas.DataFrame):
        raise InputError(f"This is a {type(frame).__name__}, not a DataFrame. For a sequence of texts, use `pipe`.")
    table, names = table_of_frame(frame), [str(name) for name in frame.columns]
    text, aspect = (None if name is None else str(name) for name in (text, aspect))
    try:
        columns = find_columns(Origin("The DataFrame", ReadOptions(text, aspect)), table, labelled=False)
    except InputError as error:
        message = str(error).replace("`text_column=", "`text=").replace("`aspect_column=", "`aspect=")
        raise InputError(message) from None
    classes = predictor.pipeline.vocabulary.label_names
    lists = in_lists(requests_of(zip(table.rows(), repeat(columns)), query))
    chunks = stream_rows(
        predictor, lists, query, list, lambda _, *done: answers_of(len(classes), *done), workers=workers
    )
    found = [
        [row, *cells_of(answer, query)] for row, answers in enumerate(chain.from_iterable(chunks)) for answer in answers
    ]

    inputs, ours = output_columns(names, classes, query)
    answered = pandas.DataFrame(found, columns=list(ours)).astype({name: _DTYPES[kind] for name, kind in ours.items()})
    answered["row"] = answered["row"].astype("int64")
    labels = [old if new == name else new for old, name, new in zip(frame.columns, names, inputs, strict=True)]
    passed = frame.iloc[answered["row"].to_numpy()].set_axis(labels, axis=1).reset_index(drop=True)
    return pandas.concat([passed, answered], axis=1)
