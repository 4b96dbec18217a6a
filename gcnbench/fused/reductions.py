"""Models that are the plain GCN on another graph, and so run on the fused kernels alone."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from gcnbench.base.arrays import aligned_empty
from gcnbench.fused.kernels.cpu.csr import CsrMatrix
from gcnbench.graphs.graph import Graph
from gcnbench.models.gcn import GCN, PLAIN_GCN
from gcnbench.models.sgc import SGC
from gcnbench.training.problem import Problem


def as_plain_gcn(problem: Problem) -> Problem:
    model, graph, features = problem.model, problem.graph, problem.features
    if problem.plain_gcn:
        return problem
    if isinstance(model, GCN):  # A + λI and A/λ + I normalise to the same matrix
        graph = replace(graph, weights=graph.adjacency().data / np.float32(model.self_loop))
    else:
        if isinstance(model, SGC):
            features = _smoothed(problem, model.hops)
        graph = Graph(np.zeros_like(graph.indptr), graph.indices[:0].copy())  # Â = I
    return replace(problem, model=PLAIN_GCN, graph=graph, features=features)


def _smoothed(problem: Problem, hops: int) -> np.ndarray:
    matrix, x = problem.graph.normalised(), problem.features
    assert x is not None
    x = x.toarray() if isinstance(x, sp.csr_array) else x
    sparse, out = CsrMatrix(matrix.indptr, matrix.indices, matrix.data), aligned_empty(*x.shape)
    for _ in range(hops):
        sparse.multiply(x, out, problem.threads)
        x, out = out, x
    return x
