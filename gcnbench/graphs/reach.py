"""Which nodes reach the loss: those within so many edges of a training node."""

import math
from typing import NamedTuple

import numpy as np

from gcnbench.graphs.graph import Graph

MOST_REACHED = 0.92  # of the nodes; leaving out fewer than the rest saves too little
MOST_HOPS, ENTRIES_PER_PASS = 255, 2**18


class Reach(NamedTuple):
    """Hops that reach nearly all nodes have no count, since every row is computed for them."""

    hops: np.ndarray  # uint8, from each node to a training node, and at most `len(counts)`
    counts: tuple[int, ...]  # of the nodes within 0, 1, 2… hops

    def order(self) -> np.ndarray:
        """The nearest nodes first, so that the rows that a layer needs come before all others."""
        order, first = np.empty(len(self.hops), np.int32), 0
        for hop, last in enumerate([*self.counts, len(order)]):
            order[first:last], first = np.flatnonzero(self.hops == hop), last
        return order


def reach_of(graph: Graph, training: np.ndarray, most: int) -> Reach:
    """With at most `most` counts."""
    hops, counts = np.zeros(graph.nodes, np.uint8), list[int]()
    reached = np.array(training, bool)
    while len(counts) < min(most, MOST_HOPS):
        if counts:
            _add_neighbours(graph, np.flatnonzero(hops == len(counts) - 1), reached)
        if not 0 < (count := int(np.count_nonzero(reached))) <= MOST_REACHED * graph.nodes:
            break
        hops += ~reached
        counts.append(count)
    return Reach(hops, tuple(counts))


def expected_counts(nodes: int, edges: int, share: float, most: int) -> tuple[int, ...]:
    """`Reach.counts` on a uniform random graph."""
    counts, newest = list[int](), share
    while len(counts) < min(most, MOST_HOPS) and share <= MOST_REACHED:
        counts.append(max(round(share * nodes), 1))
        newest = (1 - share) * -math.expm1(-2 * edges / nodes * newest)
        share += newest
    return tuple(counts)


def _add_neighbours(graph: Graph, nodes: np.ndarray, reached: np.ndarray) -> None:
    step = max(ENTRIES_PER_PASS * graph.nodes // max(len(graph.indices), 1), 1)
    for first in range(0, len(nodes), step):
        reached[graph.indices[entries_of(graph, nodes[first : first + step])[0]]] = True


def entries_of(graph: Graph, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of their edges in `graph.indices`, and how many each has."""
    stops = graph.indptr[nodes + 1]
    degrees = stops - graph.indptr[nodes]
    return np.repeat(stops - degrees.cumsum(), degrees) + np.arange(degrees.sum()), degrees
