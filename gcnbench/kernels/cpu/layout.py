"""Which rows each thread takes, and the order in which nodes are stored."""

import numpy as np

ROW_COST = 4  # a row's fixed work, in gathered neighbours
WINDOW = 1024  # nodes move only within a window, so arrays can be reordered in place


def even_bounds(count: int, threads: int, grain: int = 1) -> np.ndarray:
    """Equal parts of `count` items, in fewer parts where one would hold less than `grain`."""
    parts = max(1, min(threads, count // grain))
    return np.arange(parts + 1, dtype=np.int64) * count // parts


def balanced_bounds(indptr: np.ndarray, threads: int, row_cost: int) -> np.ndarray:
    """Parts of equal work, where a row costs as much as `row_cost` of its entries."""
    work = np.arange(len(indptr), dtype=np.int64) * row_cost + indptr
    return np.searchsorted(work, even_bounds(int(work[-1]), threads))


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
        array[start : start + WINDOW] = array[order[start : start + WINDOW]]


def reorder_graph(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray | None, order: np.ndarray
) -> None:
    """Renumber a square CSR matrix in place."""
    new_number = np.empty_like(order)
    new_number[order] = np.arange(len(order), dtype=order.dtype)
    old_starts = indptr[:-1][order]
    np.cumsum(np.diff(indptr)[order], out=indptr[1:])
    for start in range(0, len(order), WINDOW):
        stop = min(start + WINDOW, len(order))
        entries = slice(indptr[start], indptr[stop])
        shifts = old_starts[start:stop] - indptr[start:stop]
        sources = np.repeat(shifts, np.diff(indptr[start : stop + 1]))
        sources += np.arange(entries.start, entries.stop)
        indices[entries] = new_number.take(indices.take(sources))
        if values is not None:
            values[entries] = values.take(sources)
