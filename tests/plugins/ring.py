"""A user's own graph generator."""

import numpy as np

from gcnbench import Graph


def ring(nodes, edges, seed, reach):
    ends = [(node, (node + step + 1) % nodes) for node in range(nodes) for step in range(reach)]
    return Graph.from_edges(nodes, np.array(ends))
