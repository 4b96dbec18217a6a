"""Parquet files, unpacked within the limit."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.edge_table import read_edge_table
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.typed_table import TypedTable, is_vector, plain

_UNNAMED = "__index_level_"  # how pandas stores an index that has no name


def read(source: Source) -> Dataset:
    return read_edge_table(parquet_table(source), written=True)


def parquet_table(source: Source) -> TypedTable:
    with source.parsing("the Parquet table"):
        if not (groups := list(_row_groups(source))):
            raise source.error("it holds no rows")
        table = pa.concat_tables(groups)
        index, columns = [], []
        for name, column in zip(table.column_names, table.columns, strict=True):
            if pa.types.is_nested(column.type) and not is_vector(column.type):
                source.note(f"Ignored the column {name!r}, which is no vector of numbers.")
            else:
                columns.append((name, plain(column)))
        for level in (table.schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(level, str):
                index.append(level)
            elif level["name"] is not None:  # of a range, pandas stores only the bounds
                index.append(str(level["name"]))
                numbers = level["start"] + level["step"] * np.arange(len(table))
                if len(range(level["start"], level["stop"], level["step"])) != len(table):
                    raise ValueError("its index has another length than its columns")
                columns.append((index[-1], pa.array(numbers)))
    columns.sort(key=lambda column: not column[0].startswith(_UNNAMED))  # as in its CSV files
    return TypedTable(
        source,
        ["" if name.startswith(_UNNAMED) else name for name, _ in columns],
        [cells for _, cells in columns],
        [k for k, (name, _) in enumerate(columns) if name in index],
    )


def _row_groups(source: Source) -> Iterator[pa.Table]:
    from pyarrow import parquet  # which is slow to load

    # Text stays a dictionary until its full size is known.
    leaves = parquet.ParquetFile(pa.BufferReader(source.data)).schema
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    file = parquet.ParquetFile(pa.BufferReader(source.data), read_dictionary=texts)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    source.check_room(sum(max(g.total_byte_size, 2 * g.num_rows * g.num_columns) for g in groups))
    file.scan_contents()  # it raises on damage that would abort the process in `group.column`
    for number, group in enumerate(groups):
        parts = [group.column(k) for k in range(group.num_columns)]
        size = sum(max(part.total_uncompressed_size, 2 * part.num_values) for part in parts)
        source.check_room(size)
        table = file.read_row_group(number, use_threads=False)
        table.validate(full=True)
        for chunk in (chunk for column in table.columns for chunk in column.chunks):
            if pa.types.is_dictionary(chunk.type) and len(chunk.dictionary):
                lengths = pc.binary_length(chunk.dictionary.cast(pa.binary())).take(chunk.indices)
                source.check_room(size := size + (pc.sum(lengths).as_py() or 0))
        source.expansion.used += size
        yield table
