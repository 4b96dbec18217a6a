"""Dense products. Each thread hands BLAS a tile at a time, and the epilogue follows in cache."""

from typing import Any

import numpy as np
from numba import prange

from gcnbench.kernels.cpu.compiling import calls_blas, kernel
from gcnbench.kernels.cpu.rows import TILE, Epilogue, apply_epilogue, is_plain
from gcnbench.kernels.cpu.vector import at


@calls_blas
def _multiply_tile(
    x: Any, weights: Any, first: int, out: Any, epilogue: Epilogue, rows: Any
) -> None:
    if is_plain(epilogue):
        np.dot(x, weights, out[first : first + len(x)])
    else:
        np.dot(x, weights, rows[: len(x)])
        apply_epilogue(rows[: len(x)], first, out, epilogue)


@calls_blas
def _multiply_part(
    start: int, stop: int, x: Any, weights: Any, out: Any, epilogue: Epilogue, rows: Any
) -> None:
    for first in range(start, stop, TILE):
        _multiply_tile(x[first : min(first + TILE, stop)], weights, first, out, epilogue, rows)


@kernel
def multiply(bounds: Any, x: Any, weights: Any, out: Any, epilogue: Epilogue, scratch: Any) -> None:
    """out = epilogue(x @ weights). `scratch` is threads x TILE x outputs."""
    for p in prange(len(bounds) - 1):
        _multiply_part(bounds[p], bounds[p + 1], x, weights, out, epilogue, scratch[p])


@calls_blas
def _backward_part(
    start: int, stop: int, x: Any, weights: Any, gradient: Any, partial: Any, term: Any,
    epilogue: Epilogue, rows: Any,
) -> None:  # fmt: skip
    partial[:] = 0
    for first in range(start, stop, TILE):
        last = min(first + TILE, stop)
        np.dot(x[first:last].T, gradient[first:last], term)
        for i in range(len(partial)):
            partial[i] += at(term, i)
        if len(rows):
            _multiply_tile(gradient[first:last], weights.T, first, x, epilogue, rows)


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
        start, stop = bounds[p], bounds[p + 1]
        _backward_part(
            start, stop, x, weights, gradient, partials[p], terms[p], epilogue, scratch[p]
        )
