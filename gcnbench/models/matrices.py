"""The sparse matrix that a model propagates with."""

import numpy as np
import scipy.sparse as sp

from gcnbench.graphs.graph import Graph, degree_scale
from gcnbench.models.operations import RENORMALISED, Propagation


def propagation_matrix(graph: Graph, propagation: Propagation) -> sp.csr_array:
    """In float32, with sorted rows."""
    kind, self_loop, weighted = propagation
    if propagation == RENORMALISED:
        return graph.normalised()
    if kind == "none":
        return sp.csr_array((graph.nodes, graph.nodes), dtype=np.float32)
    matrix = (graph if weighted else Graph(graph.indptr, graph.indices)).adjacency()
    if self_loop:
        matrix = matrix + self_loop * sp.eye_array(graph.nodes, dtype=np.float32, format="csr")
    if kind in ("sum", "attention"):
        return matrix
    scale = degree_scale(matrix.sum(axis=1), -1 if kind == "mean" else -0.5)
    values = matrix.data * np.repeat(scale, np.diff(matrix.indptr))
    if kind != "mean":
        values *= (-scale if kind == "laplacian" else scale)[matrix.indices]
    return sp.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def entry_rows(matrix: sp.csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def transposing_order(matrix: sp.csr_array) -> sp.csr_array:
    """The transpose, with each entry's place in `matrix` for its value."""
    places = sp.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    return places.T.tocsr()
