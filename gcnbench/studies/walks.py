"""Labels spread over the graph alone, by sparse solvers."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu

from gcnbench.training.problem import Problem

ABSORPTION = 1e-6
LEAK = 1e-9  # keeps the system solvable where a component has no labelled node


def _system(problem: Problem) -> tuple[sp.csr_array, np.ndarray]:
    """The Laplacian, and a column for each class that marks its training nodes."""
    marks = problem.labels[:, None] == np.arange(problem.labels.max() + 1)
    matrix = sp.csr_array(laplacian(problem.graph.adjacency().astype(np.float64)))
    return matrix, (marks & problem.train_mask[:, None]).astype(np.float64)


def _solve(matrix: sp.csr_array, shift: float, right: np.ndarray) -> np.ndarray:
    return splu((matrix + shift * sp.eye_array(matrix.shape[0])).tocsc()).solve(right)


def harmonic_scores(problem: Problem) -> np.ndarray:
    """Label propagation (Zhu et al. 2003): each unlabelled node is the mean of its neighbours."""
    matrix, scores = _system(problem)
    free = np.flatnonzero(~problem.train_mask)
    scores[free] = _solve(matrix[free][:, free], LEAK, -(matrix[free] @ scores))
    return scores


def absorption_scores(problem: Problem) -> np.ndarray:
    """Partially absorbing random walks (Wu et al. 2012): (L + aI)^-1 times the marks."""
    matrix, marks = _system(problem)
    return _solve(matrix, ABSORPTION, marks)
