"""Any CSR matrix, ready for the sparse product from any thread or process."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from gcnbench.fused.kernels.cpu.compiling import bind
from gcnbench.fused.kernels.cpu.layout import ROW_COST, balanced_bounds
from gcnbench.fused.kernels.cpu.sparse import (
    UNSCALED,
    Sparse,
    lanes_for,
    propagate,
    propagate_serially,
)
from gcnbench.fused.kernels.cpu.threads import NUMBA, usable

# By kernel and width. Working out the argument types anew would take longer than a small product.
_COMPILED: dict[tuple[Any, int], Callable[..., Any]] = {}


class CsrMatrix:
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
        parts = usable(threads)
        width = x.shape[1]
        if parts not in self._bounds:
            self._bounds[parts] = balanced_bounds(self.sparse.indptr, parts, ROW_COST)
        arguments = self._bounds[parts], self.sparse, x, out, UNSCALED, lanes_for(width)
        entry = propagate_serially if parts == 1 else propagate
        if (entry, width) not in _COMPILED:
            with NUMBA:
                _COMPILED[entry, width] = bind(entry, *arguments).func
        if parts == 1:
            _COMPILED[entry, width](*arguments)
            return
        with NUMBA:
            numba.set_num_threads(parts)
            _COMPILED[entry, width](*arguments)
