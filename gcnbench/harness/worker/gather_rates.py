"""How long this machine takes to fetch rows at random, from tables of several sizes."""

import time
from typing import Any

import numpy as np

from gcnbench.harness.worker.jobs import Report, job

TILE_BYTES, FETCHED_BYTES, TRIES = 2**17, 2**25, 5


@job
def measure_rates(request: dict[str, Any], report: Report) -> None:
    """Reports the seconds per byte for a table of each of `rows`, on one thread."""
    width = request["row_bytes"]
    table = np.ones((max(request["rows"]), width), np.uint8)
    report(seconds_per_byte=[_rate(table[:rows]) for rows in request["rows"]])


def _rate(table: np.ndarray) -> float:
    rows, width = table.shape
    tile = np.empty((max(1, TILE_BYTES // width), width), np.uint8)
    tiles, rng, times = max(1, FETCHED_BYTES // tile.size), np.random.default_rng(0), []
    for _ in range(TRIES):  # the first ones also bring a small table into the cache
        chosen = rng.integers(rows, size=(tiles, len(tile)))
        start = time.perf_counter()
        for some in chosen:
            np.take(table, some, axis=0, out=tile, mode="clip")
        times.append(time.perf_counter() - start)
    return min(times) / (tiles * tile.size)
