"""A comma-separated table of numbers without a header, as OGB stores them."""

import numpy as np
import pyarrow.compute as pc

from gcnbench.graphs.readers.numerals import floats, whole_numbers
from gcnbench.graphs.readers.rows import first, last_line, read_lines, split_rows
from gcnbench.graphs.readers.source import Source, counted


def read_number_table(
    source: Source, dtype: type, rows: int | None = None, width: int = 0, gaps: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The table and each row's line. With `gaps`, empty cells and lines are NaN."""
    parts: list[np.ndarray] = []
    numbers = [np.empty(0, np.int64)]
    for block in split_rows(source, read_lines(source), ","):
        width = width or int(block.widths[0])
        if (row := first(block.widths != width)) is not None:
            cause = f"{counted(block.widths[row], 'value')} in place of {width}"
            raise source.error(cause, block.lines[row])
        cells = block.cells.take((block.starts[:, None] + np.arange(width)).ravel())
        lines = np.repeat(block.lines, width)
        if gaps:
            cells = pc.if_else(pc.equal(cells, ""), "nan", cells)
        values = (whole_numbers if dtype is np.int64 else floats)(source, cells, lines, "the value")
        if not gaps and (cell := first(~(np.abs(values) <= np.finfo(np.float32).max))) is not None:
            raise source.error(f"the value {values[cell]} is not a finite float32", lines[cell])
        parts.append(values.astype(dtype).reshape(-1, width))
        numbers.append(block.lines)
    table = np.concatenate([np.empty((0, width or 1), dtype), *parts])
    lines = np.concatenate(numbers)
    if gaps and rows == last_line(source) != len(table):
        table, present = np.full((rows, table.shape[1]), np.nan), table
        table[lines - 1] = present
        lines = np.arange(1, rows + 1)
    if rows is not None and len(table) != rows:
        fault = "is truncated" if len(table) < rows else "is too long"
        cause = f"it {fault}: it has {counted(len(table), 'row')} in place of {rows:,}"
        raise source.error(cause, last_line(source))
    return table, lines
