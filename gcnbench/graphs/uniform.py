"""`graph=random`: the uniform random graph G(n, m)."""

import numpy as np

from gcnbench.graphs.graph import Graph
from gcnbench.graphs.pairs import graph_of_pairs, uniform_sample
from gcnbench.graphs.sizes import pairs


def random_graph(nodes: int, edges: int, seed: int, weighted: bool = False) -> Graph:
    """Exactly `edges` edges, uniform over simple graphs."""
    rng = np.random.default_rng(seed)
    return graph_of_pairs(rng, nodes, uniform_sample(rng, pairs(nodes), edges), weighted)
