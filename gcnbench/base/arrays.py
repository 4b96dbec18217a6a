"""Arrays laid out for fast row access. Every engine gets its inputs in this form."""

import math

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike

CACHE_LINE, PAGE = 64, 4096


def aligned_empty(*shape: int, dtype: DTypeLike = np.float32, to: int = CACHE_LINE) -> np.ndarray:
    """An array that starts on a cache line. NumPy asks for huge pages from 4 MiB up."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    raw = np.empty(size + to, np.uint8)
    start = -raw.ctypes.data % to
    return raw[start : start + size].view(dtype).reshape(shape)


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Written out, so that the memory is claimed now and not in some later epoch."""
    array = aligned_empty(*shape, dtype=dtype)
    array.fill(0)
    return array


def aligned_copy(source: np.ndarray) -> np.ndarray:
    array = aligned_empty(*source.shape)
    array[...] = source
    return array


class _Shifted(np.ndarray):
    """Only some of its rows lie in our memory, so nothing may print it."""

    def __repr__(self) -> str:
        return "a window"

    __str__ = __repr__


def shifted(window: np.ndarray, first: int, rows: int) -> np.ndarray:
    """A matrix of that many rows, of which those from `first` on are the window's."""
    origin = as_strided(window, (2, window.shape[1]), (-first * window.strides[0], window.itemsize))
    return as_strided(origin[1:], (rows, window.shape[1]), window.strides).view(_Shifted)
