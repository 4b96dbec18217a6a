"""Dense products. Each thread hands BLAS a tile at a time, and the epilogue follows in cache."""

from typing import Any

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.blas_calls import enter, leave
from gcnbench.fused.kernels.cpu.compiling import calls_blas, kernel
from gcnbench.fused.kernels.cpu.rows import TILE, Epilogue, apply_epilogue, is_plain
from gcnbench.fused.kernels.cpu.vector import at


@calls_blas
def _dot(thread: int, a: Any, b: Any, out: Any) -> None:
    before = enter(thread)
    np.dot(a, b, out)
    leave(thread, before)


@calls_blas
def _multiply_tile(
    thread: int, x: Any, weights: Any, first: int, out: Any, epilogue: Epilogue, rows: Any
) -> None:
    if is_plain(epilogue):
        _dot(thread, x, weights, out[first : first + len(x)])
    else:
        _dot(thread, x, weights, rows[: len(x)])
        apply_epilogue(rows[: len(x)], first, out, epilogue)


@calls_blas
def _multiply_part(
    thread: int, bounds: Any, x: Any, weights: Any, out: Any, epilogue: Epilogue, rows: Any
) -> None:
    start, stop = bounds[thread], bounds[thread + 1]
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        _multiply_tile(thread, x[first:last], weights, first, out, epilogue, rows)


@kernel
def multiply(bounds: Any, x: Any, weights: Any, out: Any, epilogue: Epilogue, scratch: Any) -> None:
    """out = epilogue(x @ weights). `scratch` is threads x TILE x outputs."""
    for p in prange(len(bounds) - 1):
        _multiply_part(np.int64(p), bounds, x, weights, out, epilogue, scratch[p])


@calls_blas
def _backward_part(
    thread: int, bounds: Any, x: Any, weights: Any, gradient: Any, partial: Any, term: Any,
    epilogue: Epilogue, rows: Any,
) -> None:  # fmt: skip
    start, stop = bounds[thread], bounds[thread + 1]
    partial[:] = 0
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        _dot(thread, x[first:last].T, gradient[first:last], term)
        for i in range(len(partial)):
            partial[i] += at(term, i)
        if len(rows):
            _multiply_tile(thread, gradient[first:last], weights.T, first, x, epilogue, rows)


@kernel
def multiply_backward(
    bounds: Any, x: Any, weights: Any, gradient: Any, partials: Any, terms: Any, epilogue: Epilogue,
    scratch: Any,
) -> None:  # fmt: skip
    """The rows of `partials` sum to x.T @ gradient, and x becomes epilogue(gradient @ weights.T).

    `terms` is threads x inputs x outputs. `scratch` is threads x TILE x inputs, or has no
    rows to leave x alone.
    """
    for p in prange(len(bounds) - 1):
        _backward_part(
            np.int64(p), bounds, x, weights, gradient, partials[p], terms[p], epilogue, scratch[p]
        )
