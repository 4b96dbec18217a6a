"""Graphs with an exact number of edges, from any way of drawing pairs of nodes.

A pair is one number: its place in the lower triangle, row by row.
"""

from collections.abc import Callable

import numpy as np

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.sampling import cells_as_rows, distinct_integers, sorted_distinct
from gcnbench.graphs.sizes import pairs

Draw = Callable[[int], tuple[np.ndarray, np.ndarray]]  # both ends of at most that many edges

MOST_ROUNDS, LEAST_DRAWS, MOST_DRAWS = 40, 4096, 2**20


def pair_numbers(ends: np.ndarray, other_ends: np.ndarray) -> np.ndarray:
    """Self-loops are left out."""
    low, high = np.minimum(ends, other_ends), np.maximum(ends, other_ends).astype(np.int64)
    return (high * (high - 1) // 2 + low)[low != high]


def graph_of_pairs(
    rng: np.random.Generator, nodes: int, found: np.ndarray, weighted: bool
) -> Graph:
    """`found` is sorted, and is overwritten. Weights are uniform on [0.5, 1.5)."""
    row, edges = np.arange(nodes + 1, dtype=np.int64), len(found)
    indptr, indices = cells_as_rows(found, row * (row - 1) // 2)
    values = rng.random(edges, np.float32) + np.float32(0.5) if weighted else np.ones(edges, bool)
    return Graph.from_triangle(csr(values, indices, indptr, nodes), weighted)


def drawn_graph(
    rng: np.random.Generator,
    nodes: int,
    edges: int,
    weighted: bool,
    draw: Draw,
    start: np.ndarray | None = None,
) -> Dataset:
    """Draws until there are `edges` distinct pairs, counting the sorted ones of `start`."""
    found, notes = np.empty(0, np.int64) if start is None else start, []
    for number in range(MOST_ROUNDS):
        if not (missing := edges - len(found)):
            break
        # Later rounds mostly hit pairs that are taken, so they draw more.
        count = max(LEAST_DRAWS, min(missing * (1 + number), edges))
        sizes = (min(MOST_DRAWS, count - done) for done in range(0, count, MOST_DRAWS))
        drawn = sorted_distinct(np.concatenate([pair_numbers(*draw(size)) for size in sizes]))
        if len(found):
            drawn = drawn[found[np.searchsorted(found, drawn).clip(max=len(found) - 1)] != drawn]
        if len(drawn) > missing:
            drawn = drawn[distinct_integers(rng, len(drawn), missing)]
        found = np.insert(found, np.searchsorted(found, drawn), drawn) if len(found) else drawn
    if missing := edges - len(found):
        ranks = distinct_integers(rng, pairs(nodes) - len(found), missing)
        places = np.searchsorted(found - np.arange(len(found)), ranks, side="right")
        found = np.insert(found, places, ranks + places)
        notes.append(
            f"The graph is too dense for its shape: {missing:,} edges are placed uniformly."
        )
    return Dataset(graph_of_pairs(rng, nodes, found, weighted), notes=notes)
