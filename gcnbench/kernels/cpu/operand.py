"""Any CSR matrix, ready for the sparse product."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from gcnbench.arrays import aligned_empty
from gcnbench.kernels.cpu.compiling import bind
from gcnbench.kernels.cpu.layout import ROW_COST, balanced_bounds
from gcnbench.kernels.cpu.rows import PLAIN, TILE
from gcnbench.kernels.cpu.sparse import Sparse, lanes_for, propagate

# By width. Working out the argument types anew would take longer than a small product.
_COMPILED: dict[int, Callable[..., Any]] = {}


class Operand:
    def __init__(self, indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
        self.sparse = Sparse(
            np.ascontiguousarray(indptr, np.int64),
            np.ascontiguousarray(indices, np.int32),
            np.ascontiguousarray(values, np.float32),
            loops=False,
        )
        self.rows = len(indptr) - 1
        self._bounds: dict[int, np.ndarray] = {}

    def multiply(self, x: np.ndarray, out: np.ndarray, threads: int) -> None:
        """out = matrix @ x, both contiguous float32."""
        if not out.size:
            return
        parts, width = min(threads, numba.config.NUMBA_NUM_THREADS), x.shape[1]
        if parts not in self._bounds:
            self._bounds[parts] = balanced_bounds(self.sparse.indptr, parts, ROW_COST)
        numba.set_num_threads(parts)
        scratch = aligned_empty(parts, TILE, width)
        arguments = self._bounds[parts], self.sparse, x, out, PLAIN, scratch, lanes_for(width)
        if width not in _COMPILED:
            _COMPILED[width] = bind(propagate, *arguments).func
        _COMPILED[width](*arguments)
