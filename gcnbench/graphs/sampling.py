"""Uniform samples of matrix cells, in memory proportional to the sample."""

import numpy as np


def distinct_integers(rng: np.random.Generator, population: int, count: int) -> np.ndarray:
    """`count` distinct integers below `population`, sorted; every subset is equally likely."""
    if 2 * count > population:
        chosen = np.ones(population, bool)
        chosen[distinct_integers(rng, population, population - count)] = False
        return np.flatnonzero(chosen)
    # Each round draws only what is missing, so nothing is trimmed and no value is favoured.
    found = _distinct_draws(rng, population, count)
    while len(found) < count:
        drawn = _distinct_draws(rng, population, count - len(found))
        places = np.searchsorted(found, drawn)
        new = found[np.minimum(places, len(found) - 1)] != drawn
        found = np.insert(found, places[new], drawn[new])
    return found


def _distinct_draws(rng: np.random.Generator, population: int, count: int) -> np.ndarray:
    return sorted_distinct(rng.integers(0, max(population, 1), count))


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique`, but faster for sorting its argument in place."""
    values.sort()
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return values if first.all() else values[first]


def cells_as_rows(cells: np.ndarray, row_starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`cells` is sorted, and is overwritten."""
    indptr = np.searchsorted(cells, row_starts)
    cells -= np.repeat(row_starts[:-1], np.diff(indptr))
    return indptr, cells.astype(np.int32)
