"""`graph=random`: the uniform random graph G(n, m)."""

import numpy as np

from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.sampling import sample_cells


def random_graph(nodes: int, edges: int, seed: int, weighted: bool = False) -> Graph:
    """Exactly `edges` edges, uniform over simple graphs. Weights are uniform on [0.5, 1.5)."""
    rng = np.random.default_rng(seed)
    row = np.arange(nodes + 1, dtype=np.int64)
    indptr, indices = sample_cells(rng, row * (row - 1) // 2, edges)
    values = rng.random(edges, np.float32) + np.float32(0.5) if weighted else np.ones(edges, bool)
    return Graph.from_triangle(csr(values, indices, indptr, nodes), weighted)
