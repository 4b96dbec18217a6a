"""The order in which nodes are stored, and putting arrays and graphs into it in place."""

from typing import Any

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.compiling import bind, inlined, kernel
from gcnbench.fused.kernels.cpu.layout import ROW_COST, balanced_bounds

WINDOW = 1024  # nodes move only within a window, so arrays can be reordered in place


def degree_order(indptr: np.ndarray) -> np.ndarray:
    """The old number of each node once every window is sorted by degree.

    Runs of equal degree let the CPU predict where each row's loop ends.
    """
    degrees = np.minimum(np.diff(indptr), 2**16 - 1).astype(np.uint16)  # sorted by radix
    order = np.empty(len(degrees), np.int32)
    for start in range(0, len(order), WINDOW):
        window = slice(start, start + WINDOW)
        order[window] = start + np.argsort(degrees[window], kind="stable")
    return order


def reorder_rows(array: np.ndarray, order: np.ndarray) -> None:
    """array[:] = array[order], a window at a time."""
    for start in range(0, len(order), WINDOW):
        array[start : start + WINDOW] = array.take(order[start : start + WINDOW], axis=0)


def restored(array: np.ndarray, order: np.ndarray) -> np.ndarray:
    """A copy, in the order from before `reorder_rows`."""
    copy = np.empty(array.shape, array.dtype)
    copy[order] = array
    return copy


def reorder_graph(
    indptr: np.ndarray, indices: np.ndarray, values: Any, order: np.ndarray, threads: int
) -> None:
    """Renumber a square CSR matrix in place."""
    new_number = np.empty_like(order)
    new_number[order] = np.arange(len(order), dtype=order.dtype)
    starts = np.append(indptr[:-1:WINDOW], indptr[-1])
    bounds = balanced_bounds(starts, threads, ROW_COST * WINDOW)
    fullest = np.diff(starts).max(initial=0)
    for entries, names in (indices, new_number), (values, None):
        if entries is not None:
            scratch = np.empty((threads, fullest), entries.dtype)
            bind(_move, bounds, indptr, order, entries, names, scratch)()
    np.cumsum(np.diff(indptr).take(order), out=indptr[1:])


@kernel
def _move(bounds: Any, indptr: Any, order: Any, entries: Any, names: Any, scratch: Any) -> None:
    """Put the rows of `entries` in order. Each entry e becomes names[e], if there are names."""
    for p in prange(len(bounds) - 1):
        for window in range(bounds[p], bounds[p + 1]):
            _move_window(window * WINDOW, indptr, order, entries, names, scratch[p])


@inlined
def _renamed(entry: Any, names: Any) -> Any:
    if names is None:
        return entry
    return names[entry]


@inlined
def _move_window(first: int, indptr: Any, order: Any, entries: Any, names: Any, old: Any) -> None:
    last = min(first + WINDOW, len(order))
    place = base = indptr[first]
    # In a loop of their own, many of these random reads are under way at once.
    for entry in range(base, indptr[last]):
        old[entry - base] = _renamed(entries[entry], names)
    for row in order[first:last]:
        for entry in range(indptr[row], indptr[row + 1]):
            entries[place] = old[entry - base]
            place += 1
