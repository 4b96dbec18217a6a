"""Cut a sparse matrix down to some rows and columns, and into blocks of columns."""

from typing import Any

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.compiling import bind, inlined, kernel
from gcnbench.fused.kernels.cpu.layout import ROW_COST, balanced_bounds
from gcnbench.fused.kernels.cpu.sparse import Sparse


def column_blocks(
    matrix: Sparse, rows: int, columns: int, shift: int, threads: int
) -> list[Sparse]:
    """Its first rows and columns, as a matrix for every 2^shift columns.

    A block counts its columns from its first, in 16 bits where they fit.
    """
    blocks = ((columns - 1) >> shift) + 1
    bounds = balanced_bounds(matrix.indptr[: rows + 1], threads, ROW_COST)
    indptr = np.zeros(blocks * rows + 2, np.int64)
    indices = np.empty(0, np.uint16 if shift <= 16 else np.int32)
    # Counted two places on and filled one place on, each row's end is then the next one's start.
    bind(_deal, bounds, matrix, rows, columns, shift, indptr[2:], indices, matrix.values)()
    np.cumsum(indptr, out=indptr)
    indices = np.empty(indptr[-1], indices.dtype)
    values = None if matrix.values is None else np.empty(len(indices), np.float32)
    if len(indices):
        bind(_deal, bounds, matrix, rows, columns, shift, indptr[1:], indices, values)()
    starts = range(0, blocks * rows, rows)
    return [Sparse(indptr[s : s + rows + 1], indices, values, matrix.loops) for s in starts]


@inlined
def _copy_value(source: Any, entry: int, target: Any, place: int) -> None:
    if source is not None:
        target[place] = source[entry]


@kernel
def _deal(
    bounds: Any, matrix: Sparse, rows: int, columns: int, shift: int, places: Any, indices: Any,
    values: Any,
) -> None:  # fmt: skip
    """Advance the place of each entry's block and row. With no room in `indices`, only count."""
    for p in prange(len(bounds) - 1):
        _deal_part(bounds[p], bounds[p + 1], matrix, rows, columns, shift, places, indices, values)


@inlined
def _deal_part(
    start: int, stop: int, matrix: Sparse, rows: int, columns: int, shift: int, places: Any,
    indices: Any, values: Any,
) -> None:  # fmt: skip
    for row in range(start, stop):
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            column = matrix.indices[entry]
            if column < columns:
                slot = (column >> shift) * rows + row
                if len(indices):
                    indices[places[slot]] = column & ((1 << shift) - 1)
                    _copy_value(matrix.values, entry, values, places[slot])
                places[slot] += 1
