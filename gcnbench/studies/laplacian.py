"""The normalised Laplacian as a dense matrix, for the studies that need its whole spectrum."""

import numpy as np

from gcnbench.errors import UsageError
from gcnbench.graphs.graph import Graph
from gcnbench.models.matrices import propagation_matrix
from gcnbench.models.operators import Propagation

MOST_NODES = 10_000


def dense_laplacian(graph: Graph, self_loop: float) -> np.ndarray:
    if graph.nodes > MOST_NODES:
        raise UsageError(
            f"this study needs every eigenvalue, so it takes up to {MOST_NODES:,} nodes and not "
            f"{graph.nodes:,}; choose a smaller graph"
        )
    matrix = propagation_matrix(graph, Propagation("laplacian", self_loop))
    return np.eye(graph.nodes) + matrix.toarray()
