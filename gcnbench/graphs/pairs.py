"""Graphs with an exact number of edges, from any way of drawing pairs of nodes.

A pair is one number: its place in the lower triangle, row by row. Pairs come in pieces, and which
are drawn does not depend on whether they are kept in memory or on disk.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gcnbench.base.progress import tracked
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.mirror import mirrored, with_weights
from gcnbench.graphs.sizes import pairs
from gcnbench.graphs.sorting import Cursor, Pieces, absent, merged, picked, sorted_stream, without
from gcnbench.graphs.spool import Spool

Draw = Callable[[int], tuple[np.ndarray, np.ndarray]]  # both ends of at most that many edges

MOST_ROUNDS, LEAST_DRAWS, MOST_DRAWS = 40, 4096, 2**20


class Sample:
    """Distinct numbers. Each round's are kept apart, so that none is written twice."""

    def __init__(self) -> None:
        self.rounds: list[Spool] = []

    def __len__(self) -> int:
        return sum(map(len, self.rounds))

    def __iter__(self) -> Iterator[np.ndarray]:
        return merged(self.rounds)

    def new_among(self, drawn: Pieces, count: int) -> Spool:
        stream = sorted_stream(tracked("drawing the edges", drawn, count))
        for earlier in filter(len, self.rounds):
            stream = without(stream, earlier)
        return Spool(stream)


def batches(count: int) -> Iterator[int]:
    return (min(MOST_DRAWS, count - done) for done in range(0, count, MOST_DRAWS))


def uniform_sample(rng: np.random.Generator, population: int, count: int) -> Sample:
    """The numbers of `distinct_integers`, for a count that need not fit in memory."""
    found = Sample()
    if 2 * count > population:
        others = uniform_sample(rng, population, population - count)
        found.rounds.append(Spool(_complement(others, population)))
    while missing := count - len(found):
        drawn = (rng.integers(0, population, size) for size in batches(missing))
        found.rounds.append(found.new_among(drawn, missing))
    return found


def _complement(stream: Pieces, population: int) -> Iterator[np.ndarray]:
    cursor, start = Cursor(stream), 0
    for size in batches(population):
        kept = np.ones(size, bool)
        for part in cursor.through(start + size - 1):
            kept[part - start] = False
        yield start + np.flatnonzero(kept)
        start += size


def pair_numbers(ends: np.ndarray, other_ends: np.ndarray) -> np.ndarray:
    """Self-loops are left out."""
    low, high = np.minimum(ends, other_ends), np.maximum(ends, other_ends).astype(np.int64)
    return (high * (high - 1) // 2 + low)[low != high]


def _entries(numbers: np.ndarray) -> np.ndarray:
    """Of sorted pairs, as `mirrored` takes them."""
    first, last = ((1 + math.isqrt(1 + 8 * int(numbers[k]))) // 2 for k in (0, -1))
    rows = np.arange(first, last + 1, dtype=np.int64)
    starts = rows * (rows - 1) // 2
    counts = np.diff(numbers.searchsorted(starts), append=len(numbers))
    return numbers + np.repeat((rows << 32) - starts, counts)


def graph_of_pairs(rng: np.random.Generator, nodes: int, found: Sample, weighted: bool) -> Graph:
    """Weights are uniform on [0.5, 1.5)."""
    state = rng.bit_generator.state

    def lower() -> Iterator[np.ndarray]:
        rng.bit_generator.state = state  # so that each pass draws the same weights
        for piece in map(_entries, found):
            if weighted:
                yield with_weights(piece, rng.random(len(piece), np.float32) + np.float32(0.5))
            else:
                yield piece

    return mirrored(nodes, len(found), lower, weighted)


def drawn_graph(
    rng: np.random.Generator,
    nodes: int,
    edges: int,
    weighted: bool,
    draw: Draw,
    start: Pieces = (),
) -> Dataset:
    """Draws until there are `edges` distinct pairs, counting those of `start`."""
    found, notes = Sample(), []
    found.rounds.append(found.new_among(start, edges))
    for number in range(MOST_ROUNDS):
        if not (missing := edges - len(found)):
            break
        # Later rounds mostly hit pairs that are taken, so they draw more.
        count = max(LEAST_DRAWS, min(missing * (1 + number), edges))
        new = found.new_among((pair_numbers(*draw(size)) for size in batches(count)), count)
        if len(new) > missing:
            new = Spool(picked(new, uniform_sample(rng, len(new), missing)))
        found.rounds.append(new)
    if missing := edges - len(found):
        ranks = uniform_sample(rng, pairs(nodes) - len(found), missing)
        found.rounds.append(Spool(absent(found, ranks)))
        notes.append(
            f"The graph is too dense for its shape: {missing:,} edges are placed uniformly."
        )
    return Dataset(graph_of_pairs(rng, nodes, found, weighted), notes=notes)
