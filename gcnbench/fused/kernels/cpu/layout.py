"""Which rows each thread takes."""

from bisect import bisect_left

import numpy as np

RUN = 256  # rows that a kernel outside `steps` works on at a time
ROW_COST = 4  # a row's fixed work, in gathered neighbours


def even_bounds(count: int, threads: int, grain: int = 1) -> np.ndarray:
    """Equal parts of `count` items, in fewer parts where one would hold less than `grain`."""
    parts = max(1, min(threads, count // grain))
    return np.arange(parts + 1, dtype=np.int64) * count // parts


def balanced_bounds(indptr: np.ndarray, threads: int, row_cost: int) -> np.ndarray:
    """Parts of equal work, where a row costs as much as `row_cost` of its entries."""

    def work_before(row: int) -> int:
        return int(indptr[row]) + row * row_cost

    rows = range(len(indptr))  # an array of them all could set a large graph's peak
    goals = even_bounds(work_before(rows[-1]), threads).tolist()
    return np.array([bisect_left(rows, goal, key=work_before) for goal in goals], np.int64)
