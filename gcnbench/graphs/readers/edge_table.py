"""Edges in a Parquet file or a DataFrame, whose columns are chosen as in a text file."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.edge_list.columns import choose_columns
from gcnbench.graphs.readers.edge_list.ids import number_ids
from gcnbench.graphs.readers.npy import read_edge_array
from gcnbench.graphs.readers.numbering import from_ids, number_names
from gcnbench.graphs.readers.numerals import read_weights
from gcnbench.graphs.readers.rows import first, matches, to_numpy
from gcnbench.graphs.readers.text_table.sample import Row
from gcnbench.graphs.readers.typed_table import TypedTable, is_numeric


def read_edge_table(table: TypedTable, nodes: int | None = None, written: bool = False) -> Dataset:
    """With `nodes`, ids that are numbers are row numbers. `written` text may spell numbers."""
    source, lines = table.source, table.lines
    whole = replace(source, typed=False)  # the header has no row
    top = [Row(0, "", list(cells)) for cells in zip(*table.top(), strict=True)]
    if len(table.names) < 2:
        raise whole.error("it has one column, where an edge needs two")
    chosen = choose_columns(whole, Row(0, "", table.names), top, ",")
    places = chosen.source, chosen.target
    ends, weights = [table.column(k) for k in places], None
    if chosen.weight is not None and is_numeric(table.columns[chosen.weight].type):
        weights = to_numpy(table.columns[chosen.weight].cast(pa.float64(), safe=False))
    elif chosen.weight is not None:
        weights = read_weights(source, pa.chunked_array([table.text(chosen.weight)]), lines, ",")
    if numeric := all(is_numeric(side.type) for side in ends):
        missing = [to_numpy(pc.is_null(side, nan_is_null=True)) for side in ends]
    else:
        ends = [pa.chunked_array([table.text(k)]) for k in places]
        missing = [matches(side, "") for side in ends]
    if (row := first(missing[0] | missing[1])) is not None:
        raise source.error("one end of the edge is missing", row)
    if numeric:
        array = np.stack([to_numpy(side) for side in ends])
        dataset = read_edge_array(source.with_options(columns=("rows",)), array, weights, nodes)
    else:
        numbered = number_ids(source, (ends[0], ends[1]), lines) if written else number_names(*ends)
        dataset = from_ids(source, numbered.edges(weights, lines))
    return dataset
