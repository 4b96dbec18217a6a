"""Claiming fresh memory is most of the set-up, so the threads share it."""

import functools
from typing import Any

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.compiling import bind, inlined, kernel
from gcnbench.fused.kernels.cpu.layout import even_bounds

GRAIN = 2**20  # fewer bytes than this are not worth a thread


def zeroed(array: np.ndarray, threads: int) -> np.ndarray:
    """One thread never starts Numba's, so it also runs in a forked process."""
    fill = _compiled() if threads > 1 else None  # a small graph then compiles for the large ones
    if fill and array.nbytes >= 2 * GRAIN:
        fill(even_bounds(array.nbytes, threads, GRAIN), array.reshape(-1).view(np.uint8))
    else:
        array.fill(0)
    return array


@functools.cache
def _compiled() -> Any:
    return bind(_zero, np.empty(0, np.int64), np.empty(0, np.uint8)).func


@inlined
def _zero_part(start: int, stop: int, array: Any) -> None:
    array[start:stop] = 0


@kernel
def _zero(bounds: Any, array: Any) -> None:
    for p in prange(len(bounds) - 1):
        _zero_part(bounds[p], bounds[p + 1], array)
