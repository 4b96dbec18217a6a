"""The one in-memory form of a graph."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass
class Graph:
    """A simple undirected graph as symmetric CSR, with sorted rows and no self-loops."""

    indptr: np.ndarray  # int64, nodes + 1
    indices: np.ndarray  # int32, 2 * edges
    weights: np.ndarray | None = None  # float32, 2 * edges; None means all ones

    @property
    def nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def edges(self) -> int:
        return len(self.indices) // 2

    @classmethod
    def from_triangle(cls, triangle: sp.csr_array, weighted: bool = False) -> "Graph":
        """Mirror a strictly triangular matrix."""
        both = triangle + triangle.T.tocsr()
        both.sort_indices()
        return cls(
            both.indptr.astype(np.int64, copy=False),
            both.indices.astype(np.int32, copy=False),
            both.data.astype(np.float32, copy=False) if weighted else None,
        )

    @classmethod
    def from_edges(cls, nodes: int, edges: np.ndarray) -> "Graph":
        """From an E x 2 array of node numbers. Repeats are merged and self-loops dropped."""
        ends = np.sort(np.asarray(edges).reshape(-1, 2), axis=1)
        low, high = ends[ends[:, 0] != ends[:, 1]].T
        present = np.ones(len(low), bool)
        return cls.from_triangle(sp.csr_array((present, (high, low)), shape=(nodes, nodes)))

    def rows(self) -> np.ndarray:
        """The row of each stored entry."""
        return np.repeat(np.arange(self.nodes, dtype=np.int32), np.diff(self.indptr))

    def edge_list(self) -> np.ndarray:
        """E x 2, each edge once, the smaller end first."""
        rows = self.rows()
        once = rows < self.indices
        return np.column_stack([rows[once], self.indices[once]])

    def without(self, hidden: np.ndarray) -> "Graph":
        """The same nodes, less every edge at a node that the mask marks."""
        kept = ~(np.repeat(hidden, np.diff(self.indptr)) | hidden[self.indices])
        indptr = np.concatenate([[0], kept.cumsum()])[self.indptr]
        weights = None if self.weights is None else self.weights[kept]
        return Graph(indptr, self.indices[kept], weights)

    def adjacency(self) -> sp.csr_array:
        values = np.ones(len(self.indices), np.float32) if self.weights is None else self.weights
        return csr(values, self.indices, self.indptr, self.nodes)

    def degree_scale(self) -> np.ndarray:
        """The diagonal of D^-1/2, where D holds the degrees of A + I."""
        degrees = np.diff(self.indptr) if self.weights is None else self.adjacency().sum(axis=1)
        return degree_scale(degrees + 1.0)

    def normalised(self) -> sp.csr_array:
        """D^-1/2 (A + I) D^-1/2 in float32."""
        scale = self.degree_scale()
        matrix = self.adjacency() + sp.eye_array(self.nodes, dtype=np.float32, format="csr")
        matrix.data *= scale[matrix.indices]
        matrix.data *= np.repeat(scale, np.diff(matrix.indptr))
        return matrix


def degree_scale(degrees: np.ndarray, power: float = -0.5) -> np.ndarray:
    """The degrees to a negative power, in float32. A degree of 0 gives 0."""
    return (np.where(degrees > 0, degrees, np.inf) ** power).astype(np.float32, copy=False)


def csr(values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, columns: int) -> sp.csr_array:
    """A CSR matrix with int32 indices where they fit; SciPy would widen both to the wider one."""
    if indptr[-1] <= np.iinfo(np.int32).max:
        indptr = indptr.astype(np.int32)
    return sp.csr_array((values, indices, indptr), shape=(len(indptr) - 1, columns))
