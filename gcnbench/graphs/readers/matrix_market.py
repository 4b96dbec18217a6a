"""MatrixMarket, coordinate or array.

`scipy.io.mmread` will not do (1.17): it refuses a lower-case banner and comments among the entries,
reads `1,5` as 1 and the entry `1 2.0 7` as 0, and can crash on a last line without its line end.
"""

import io
import re

import numpy as np
import pyarrow as pa

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, check_size, from_matrix
from gcnbench.graphs.readers.numerals import read_weights, whole_numbers
from gcnbench.graphs.readers.rows import first, rows_below
from gcnbench.graphs.readers.source import Source, counted, shown
from gcnbench.graphs.readers.weights import note_unused_weights

_VALUES = {"pattern": 0, "integer": 1, "unsigned-integer": 1, "real": 1, "double": 1, "complex": 2}
_BANNER = re.compile(
    rf"%+\s*matrixmarket\s+matrix\s+(coordinate|array)\s+({'|'.join(_VALUES)})"
    r"(?:\s+(general|symmetric|skew-symmetric|hermitian))?"
)


def read(source: Source) -> Dataset:
    (layout, field, symmetry), sizes, size_line = _read_top(source)
    rows, columns, dense = sizes[0], sizes[1], layout == "array"
    declared = _stored(rows, columns, symmetry) if dense else sizes[2]
    check_size(source, max(rows, columns), 2 * declared, line=size_line)
    if declared > len(source.data):
        cause = f"it declares {declared:,} entries, more than a file of its size can hold"
        raise source.error(f"{cause}; it is truncated, or the size is wrong", size_line)
    if source.options.weighted and (field == "complex" or symmetry == "skew-symmetric"):
        raise source.error(f"{field} {symmetry} values are no weights; set graph.weighted=false")
    if symmetry != "general" and (source.options.bipartite or rows != columns):
        raise source.error(f"a {symmetry} matrix is square, with one set of nodes", size_line)

    indices = 0 if dense else 2
    lines, cells = _read_entries(source, size_line, indices + _VALUES[field])
    if len(lines) < declared:
        cause = f"it is truncated: it declares {declared:,} entries and holds {len(lines):,}"
        raise source.error(cause, source.last_line())
    if len(lines) > declared:
        raise source.error(f"more than the {declared:,} entries it declares", lines[declared])
    if not declared:
        raise source.error("it holds no edges")
    if field != "pattern":
        note_unused_weights(source, "the matrix's values")
    if dense:
        values = [read_weights(source, part, lines, " ") for part in cells]
        kept = np.any([part != 0 for part in values], axis=0)
        row, column = _places(rows, columns, symmetry)
        edges = Edges(row[kept] + 1, column[kept] + 1, values[0][kept], lines[kept])
    else:
        sources, targets = (whole_numbers(source, part, lines, "the index") for part in cells[:2])
        weighed = source.options.weighted and field != "pattern"
        weights = read_weights(source, cells[2], lines, " ") if weighed else None
        edges = Edges(sources, targets, weights, lines)
    edges.undirected = symmetry != "general"
    return from_matrix(source, (rows, columns), edges, base=1)


def _read_top(source: Source) -> tuple[tuple[str, ...], list[int], int]:
    """The banner's three words, the declared sizes, and the line they stand on."""
    kind: tuple[str, ...] = ()
    for number, raw in enumerate(io.BytesIO(source.data), 1):
        text = raw.decode().strip()
        if text and not kind:
            if not (banner := _BANNER.fullmatch(text.lower())) or (
                banner.group(1, 2) == ("array", "pattern")
            ):
                raise source.error(f"{shown(text, 80)} is not a MatrixMarket banner", number)
            kind = banner.groups("general")
        elif text and text[0] not in "%#":
            wanted = ["rows", "columns", "entries"][: 2 if kind[0] == "array" else 3]
            sizes = text.split()
            if len(sizes) != len(wanted) or not all(re.fullmatch("[0-9]{1,40}", s) for s in sizes):
                cause = f"{shown(text)} is not the size line ({', '.join(wanted)})"
                raise source.error(cause, number)
            return kind, list(map(int, sizes)), number
    raise source.error("it is truncated before the size line", source.last_line())


def _read_entries(
    source: Source, size_line: int, width: int
) -> tuple[np.ndarray, list[pa.ChunkedArray]]:
    lines, cells = [np.empty(0, np.int64)], []
    for rows in rows_below(source, size_line, "%"):
        if (row := first(rows.widths != width)) is not None:
            cause = f"{counted(rows.widths[row], 'value')}, where the banner calls for {width}"
            raise source.error(cause, rows.lines[row])
        lines.append(rows.lines)
        cells.append([rows.column(k) for k in range(width)])
    return np.concatenate(lines), list(map(pa.chunked_array, zip(*cells, strict=True)))


def _stored(rows: int, columns: int, symmetry: str) -> int:
    if symmetry == "general":
        return rows * columns
    return rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2


def _places(rows: int, columns: int, symmetry: str) -> tuple[np.ndarray, np.ndarray]:
    """A dense matrix is stored by column, and a symmetric one by its lower triangle."""
    if symmetry == "general":
        column, row = np.divmod(np.arange(rows * columns), rows)
    else:
        column, row = np.triu_indices(rows, int(symmetry == "skew-symmetric"))
    return row, column
