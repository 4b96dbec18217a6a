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
            if entry + AHEAD < len(indices) and first <= at(indices, entry + AHEAD) < last:
                for c in range(0, width, PIECE):
                    prefetch(out, at(indices, entry + AHEAD) * width + c, PIECE)
            if first <= (receiver := at(indices, entry)) < last:
                for c in range(0, width, PIECE):
                    sent = weighted(matrix.values, entry, load(x, sender * width + c, PIECE))
                    store(out, receiver * width + c, load(out, receiver * width + c, PIECE) + sent)


@kernel
def scatter(bounds: Any, matrix: Sparse, x: Any, out: Any) -> None:
    """out += matrix.T @ x, in whole pieces. Each thread has its own receivers."""
    for p in prange(len(bounds) - 1):
        _scatter_part(bounds[p], bounds[p + 1], matrix, x, out)
