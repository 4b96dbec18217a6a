"""Random draws of which a rank takes its own rows, without ever holding the rest.

Each function leaves the generator where drawing the whole would have left it.
"""

import copy
import math
from collections.abc import Iterator

import numpy as np

from gcnbench.base.arrays import aligned_empty
from gcnbench.graphs.row_source import RowSource
from gcnbench.graphs.sampling import distinct_integers, sorted_distinct
from gcnbench.training.group import ProcessGroup

DRAWS_PER_PASS = 2**16


def uniform(
    rng: np.random.Generator, bound: float, shape: tuple[int, ...], rows: slice
) -> np.ndarray:
    """On [-bound, bound), filled in place so that no float64 copy adds to the peak."""
    (start, stop, _), width = rows.indices(shape[0]), math.prod(shape[1:])
    values = aligned_empty(stop - start, *shape[1:])
    _skip_floats(rng, start * width)
    rng.random(dtype=np.float32, out=values)
    _skip_floats(rng, (shape[0] - stop) * width)
    values -= np.float32(0.5)
    values *= np.float32(2 * bound)
    return values


class UniformRows(RowSource):
    """The `rows` that `uniform` gives on [-1, 1), drawn anew from `rng` for each read."""

    def __init__(self, rng: np.random.Generator, width: int, rows: slice) -> None:
        self.rng, self.first, self.shape = rng, rows.start, (rows.stop - rows.start, width)

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = slice(self.first + start, self.first + stop)
        return uniform(copy.deepcopy(self.rng), 1, (rows.stop, self.shape[1]), rows)


def _skip_floats(rng: np.random.Generator, count: int) -> None:
    """A float32 takes half a step of the generator, which keeps the other half for the next."""
    bits = rng.bit_generator
    assert isinstance(bits, np.random.PCG64)
    if count and bits.state["has_uint32"]:
        rng.random(1, np.float32)
        count -= 1
    if count:
        bits.advance(count // 2)
        rng.random(count % 2, np.float32)


def integers(rng: np.random.Generator, high: int, count: int, rows: slice) -> np.ndarray:
    """rng.integers(0, high, count, np.int32)[rows]. Draws can be rejected, so none is skipped."""

    def discard(count: int) -> None:
        for size in _passes(count):
            rng.integers(0, high, size, np.int32)

    discard(rows.start)
    values = rng.integers(0, high, rows.stop - rows.start, np.int32)
    discard(count - rows.stop)
    return values


def distinct(
    rng: np.random.Generator, population: int, count: int, span: slice, group: ProcessGroup
) -> np.ndarray:
    """Those of `distinct_integers` that lie in `span`, counted from its start.

    The ranks' spans tile the population.
    """
    if group.size == 1:
        return distinct_integers(rng, population, count)
    length = span.stop - span.start
    if 2 * count > population:
        chosen = np.ones(length, bool)
        chosen[distinct(rng, population, population - count, span, group)] = False
        return np.flatnonzero(chosen)
    found = np.empty(0, np.int64)
    while missing := count - group.total(len(found)):
        draws = (rng.integers(0, population, size) - span.start for size in _passes(missing))
        kept = [drawn[(drawn >= 0) & (drawn < length)] for drawn in draws]
        found = sorted_distinct(np.concatenate([found, *kept]))
    return found


def _passes(count: int) -> Iterator[int]:
    return (min(DRAWS_PER_PASS, count - start) for start in range(0, count, DRAWS_PER_PASS))
