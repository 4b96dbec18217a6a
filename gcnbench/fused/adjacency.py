"""The graph as the gathers read it: whole, cut down to its first nodes, or in blocks."""

import numpy as np

from gcnbench.fused.kernels.cpu.blocks import column_blocks
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.graphs.graph import csr
from gcnbench.models.operations import Propagation

UNBLOCKED = 31  # as a shift


class Adjacency:
    """A square matrix, whose row i lists the nodes that send to i."""

    def __init__(self, whole: Sparse, threads: int) -> None:
        self.whole, self.threads, self.nodes = whole, threads, len(whole.indptr) - 1

    def blocks(self, receivers: int, senders: int, shift: int) -> list[Sparse]:
        """Of the edges between that many of the first nodes."""
        rows, columns = min(receivers, self.nodes), min(senders, self.nodes)
        return column_blocks(self.whole, rows, columns, shift, self.threads)

    def degrees(self, weighted: bool = True) -> np.ndarray:
        indptr, indices, values, _ = self.whole
        if values is None or not weighted:
            return np.diff(indptr)
        return csr(values, indices, indptr, self.nodes).sum(axis=1)

    def scale(self, matrix: Propagation) -> np.ndarray:
        return scale_of(self.degrees(matrix.weighted), matrix)


def scale_of(degrees: np.ndarray, matrix: Propagation) -> np.ndarray:
    """The power of each node's degree that the matrix multiplies by."""
    degrees = degrees + float(matrix.self_loop)
    degrees[degrees == 0] = 1  # any factor does for an empty row, and this one can be undone
    degrees **= {"mean": -1.0, "sum": 0.0}.get(matrix.kind, -0.5)
    return degrees.astype(np.float32, copy=False)
