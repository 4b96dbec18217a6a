"""The sparse product from the senders' side, for senders that come a piece at a time."""

from typing import Any

from numba import prange

from gcnbench.fused.kernels.cpu.compiling import inlined, kernel
from gcnbench.fused.kernels.cpu.sparse import Sparse, weighted
from gcnbench.fused.kernels.cpu.vector import at, load, prefetch, store
from gcnbench.fused.kernels.cpu.vector_type import PIECE

AHEAD = 16  # entries between fetching a row and adding to it


@inlined
def _scatter_part(first: int, last: int, matrix: Sparse, x: Any, out: Any) -> None:
    indices, width = matrix.indices, x.shape[1]
    for sender in range(len(x)):
        for entry in range(matrix.indptr[sender], matrix.indptr[sender + 1]):
            later = at(indices, min(entry + AHEAD, len(indices) - 1))
            for c in range(0, width if first <= later < last else 0, PIECE):
                prefetch(out, later * width + c, PIECE)
            receiver = at(indices, entry)
            for c in range(0, width if first <= receiver < last else 0, PIECE):
                sent, cell = load(x, sender * width + c, PIECE), receiver * width + c
                store(out, cell, load(out, cell, PIECE) + weighted(matrix.values, entry, sent))


@kernel
def scatter(bounds: Any, matrix: Sparse, x: Any, out: Any) -> None:
    """out += matrix.T @ x, in whole pieces. Each thread has its own receivers."""
    for p in prange(len(bounds) - 1):
        _scatter_part(bounds[p], bounds[p + 1], matrix, x, out)
