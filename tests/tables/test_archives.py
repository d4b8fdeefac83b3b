import gzip

import pytest
from files import (
    binary,
    cells,
    zipped,
)

from aspectgraph.errors import InputError
from aspectgraph.tables import archives


def parquet(columns, **options):
    import pyarrow.parquet

    table = pyarrow.table(columns)
    return binary(
        lambda buffer: pyarrow.parquet.write_table(table, buffer, compression="zstd", store_schema=False, **options)
    )


def one_string_often(rows):
    import pyarrow

    return pyarrow.DictionaryArray.from_arrays([0] * rows, ["tea " * 250_000])


def in_one_list(values):
    import pyarrow

    return pyarrow.ListArray.from_arrays([0, len(values)], values)


def nulls(rows):
    import pyarrow

    return pyarrow.nulls(rows, pyarrow.int8())


BOMBS = {
    "gzip": lambda: gzip.compress(b"tea\n" * 250_000) * 250,
    "gzip of JSON": lambda: gzip.compress(b'["a"') + gzip.compress(b',"a"' * 250_000) * 30 + gzip.compress(b"]"),
    "workbook": lambda: zipped({"[Content_Types].xml": "", "xl/sharedStrings.xml": bytes(archives.HELD + 1)}),
    "repeated string": lambda: parquet({"text": one_string_often(5000)}),
    "repeated string in a list": lambda: parquet({"text": ["Tea"], "tags": in_one_list(one_string_often(5000))}),
    "nulls in a list": lambda: parquet({"text": ["Tea"], "tags": in_one_list(nulls(13_000_000))}),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_expands_past_the_limit_is_refused(file, name):
    with pytest.raises(InputError, match="data: It expands to over 200? MB"):
        cells(file(BOMBS[name]()))


@pytest.mark.parametrize("encoding", [None, "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_a_repetitive_export_is_within_the_limit(file, encoding):
    options = {"use_dictionary": False, "column_encoding": {"text": encoding}} if encoding else {}
    columns = {"text": ["Good tea."] * 9000, "who": [{"name": "A", "tags": ["b"]}] * 9000}
    assert cells(file(parquet(columns, **options))) == [["Good tea.", {"name": "A", "tags": ["b"]}]] * 9000
