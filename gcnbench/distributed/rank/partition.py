"""Which rows a rank owns. Ranks own runs of consecutive rows, and a run may be empty."""

from collections.abc import Iterable

import numpy as np

ROW_COST = 16  # a node's dense work, in gathered neighbours


def node_rows(
    indptr: Iterable[np.ndarray], nodes: int, entries: int, rank: int, size: int
) -> slice:
    """An equal part of the work. The row offsets come in pieces, so that none holds them all."""
    work = ROW_COST * nodes + entries
    goals = [-(-work * k // size) for k in (rank, rank + 1)]
    found, row = np.zeros(2, np.int64), 0
    for piece in indptr:
        found += np.searchsorted(piece + ROW_COST * np.arange(row, row + len(piece)), goals)
        row += len(piece)
    return slice(*found.tolist())


def even_rows(count: int, rank: int, size: int) -> slice:
    return slice(count * rank // size, count * (rank + 1) // size)
