"""Parquet files. A few bytes of one can stand for gigabytes, so it is measured before a row is made."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from aspectgraph.tables.archives import HELD, STREAMED
from aspectgraph.tables.sheets import reading_as
from aspectgraph.tables.source import Source
from aspectgraph.tables.table import Row, Table, unique_names

_BATCH_ROWS = 4096
_VALUE_BYTES = 16


def _string_bytes(array: Any) -> int:
    """The size of an Arrow array's strings, were each use of a dictionary's entry a copy of it."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        lengths = compute.binary_length(array.dictionary).take(array.indices)
    elif types.is_struct(array.type):
        return sum(map(_string_bytes, array.flatten()))
    elif types.is_nested(array.type):
        return _string_bytes(array.values)
    else:
        return array.nbytes
    return compute.sum(lengths).as_py() or 0


def _expanded_size(source: Source) -> int:
    from pyarrow import parquet

    with source.binary() as stream:
        file = parquet.ParquetFile(stream)
        leaves = [file.schema.column(i) for i in range(file.metadata.num_columns)]
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = [(group.column(i), leaf) for group in groups for i, leaf in enumerate(leaves)]
        size = sum(chunk.num_values * max(_VALUE_BYTES, leaf.length) for chunk, leaf in chunks)
        source.check_expansion(size + sum(chunk.total_uncompressed_size for chunk, _ in chunks))
        strings = {leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"}
        # Arrow can't keep these as a dictionary, and any one value may be as long as its whole chunk.
        deltas = [chunk for chunk, _ in chunks if any("BYTE_ARRAY" in name for name in chunk.encodings)]
        longest = max((chunk.total_uncompressed_size for chunk in deltas), default=1)
        file = parquet.ParquetFile(stream, read_dictionary=[*strings - {chunk.path_in_schema for chunk in deltas}])
        batch_rows = min(max(STREAMED // max(longest, 1), 1), 16 * _BATCH_ROWS)
        for group in range(file.num_row_groups * bool(strings)):
            for batch in file.iter_batches(batch_rows, [group], sorted(strings), use_threads=False):
                size += sum(map(_string_bytes, batch.columns))
                source.check_expansion(size)
    return size


def read_parquet(source: Source) -> Table:
    from pyarrow import parquet

    with reading_as(source, "Parquet file"), source.binary() as stream:
        described = parquet.ParquetFile(stream)
        row_bytes = _expanded_size(source) // max(described.metadata.num_rows, 1) + 1
        schema = described.schema_arrow

    def rows() -> Iterator[Row]:
        with reading_as(source, "Parquet file"), source.binary() as stream:
            file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            batches = file.iter_batches(min(HELD // row_bytes + 1, _BATCH_ROWS), use_threads=False)
            records = (zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in batches)
            for number, cells in enumerate(chain.from_iterable(records), 1):
                yield Row(f"row {number}", list(cells), None, number)

    return Table(unique_names(schema.names), rows, schema)
