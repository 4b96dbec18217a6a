"""`graph=small_world`: Watts and Strogatz's ring, with some edges rewired."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from gcnbench.base.keys import Key
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.pairs import batches, drawn_graph, pair_numbers


def small_world_graph(
    nodes: int,
    edges: int,
    seed: int,
    weighted: bool = False,
    rewire: Annotated[float, Key("The share of edges that are rewired", ge=0, le=1)] = 0.1,
) -> Dataset:
    """Each node links to its next ones on the ring. A rewired edge keeps its first end."""
    rng = np.random.default_rng(seed)
    loose = np.empty(0, np.int32)  # the first ends of the rewired edges

    def start() -> Iterator[np.ndarray]:
        nonlocal loose
        moved, done = [loose], 0
        for size in batches(edges):
            moves = rng.random(size, np.float32) < rewire
            rounds, ends = np.divmod(done + np.flatnonzero(~moves), nodes)
            yield pair_numbers(ends, (ends + rounds + 1) % nodes)
            moved.append(((done + np.flatnonzero(moves)) % nodes).astype(np.int32))
            done += size
        for ends in moved:
            yield pair_numbers(ends, rng.integers(0, nodes, len(ends)))
        loose = np.concatenate(moved)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        """For the few whose new place was taken."""
        return rng.choice(loose, count), rng.integers(0, nodes, count)

    return drawn_graph(rng, nodes, edges, weighted, draw, start())
