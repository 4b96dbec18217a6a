"""`graph=small_world`: Watts and Strogatz's ring, with some edges rewired."""

from typing import Annotated

import numpy as np

from gcnbench.base.keys import Key
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.pairs import drawn_graph, pair_numbers
from gcnbench.graphs.sampling import sorted_distinct


def small_world_graph(
    nodes: int,
    edges: int,
    seed: int,
    weighted: bool = False,
    rewire: Annotated[float, Key("The share of edges that are rewired", ge=0, le=1)] = 0.1,
) -> Dataset:
    """Each node links to its next ones on the ring. A rewired edge keeps its first end."""
    rng = np.random.default_rng(seed)
    moves = rng.random(edges, np.float32) < rewire
    rounds, ends = np.divmod(np.flatnonzero(~moves), nodes)
    ring = pair_numbers(ends, (ends + rounds + 1) % nodes)
    del rounds, ends
    loose = np.flatnonzero(moves) % nodes
    moved = pair_numbers(loose, rng.integers(0, nodes, len(loose)))
    start = sorted_distinct(np.concatenate([ring, moved]))

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        """For the few whose new place was taken."""
        return rng.choice(loose, count), rng.integers(0, nodes, count)

    return drawn_graph(rng, nodes, edges, weighted, draw, start)
