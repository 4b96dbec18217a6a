"""This machine's memory bandwidth, and the time that it leaves an epoch of the paper's model."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused.kernels.cpu.vector import at, load, prefetch, splat, store

HIDDEN, CLASSES = 32, 2
READS, AHEAD = 2**23, 48
SECONDS = 0.25


@numba.njit(parallel=True)
def _rewrite(table: Any, threads: int, passes: int) -> None:
    share = table.size // threads // 16 * 16
    for thread in numba.prange(threads):
        for _ in range(passes):
            for offset in range(thread * share, (thread + 1) * share, 16):
                prefetch(table, offset + 1024, 16)
                store(table, offset, load(table, offset, 16) + 1)


def _gatherer(lanes: int) -> Any:
    @numba.njit(parallel=True)
    def gather(table: Any, rows: Any, sums: Any, passes: int) -> None:
        share = (len(rows) - AHEAD) // len(sums) // 2 * 2
        for thread in numba.prange(len(sums)):
            for _ in range(passes):
                sum_rows(table, rows, thread * share, (thread + 1) * share, sums[thread])

    @numba.njit
    def sum_rows(table: Any, rows: Any, start: int, stop: int, out: Any) -> None:
        even, odd = splat(0, lanes), splat(0, lanes)
        for k in range(start, stop, 2):
            prefetch(rows, k + 1024, 1)
            prefetch(table, at(rows, k + AHEAD) * lanes, lanes)
            prefetch(table, at(rows, k + AHEAD + 1) * lanes, lanes)
            even += load(table, at(rows, k) * lanes, lanes)
            odd += load(table, at(rows, k + 1) * lanes, lanes)
        store(out, 0, even + odd)

    return gather


_GATHERERS = {lanes: _gatherer(lanes) for lanes in (CLASSES, HIDDEN)}


def best_seconds(call: Callable[[], object]) -> float:
    """The best time, since a floor is what the machine can do when nothing is in its way."""
    call()
    times: list[float] = []
    while len(times) < 5 or sum(times) < SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def streaming(size: int, threads: int) -> float:
    """Bytes read plus bytes written per second, rewriting a table of `size` bytes in order."""
    table, passes = aligned_zeros(size // 4), max(1, 2**26 // size)
    return 2 * size * passes / best_seconds(lambda: _rewrite(table, threads, passes))


def gathering(nodes: int, lanes: int, reads: int, threads: int) -> float:
    """Useful bytes per second, reading random rows of a nodes x lanes table."""
    reads = min(reads, READS)
    rows = np.random.default_rng(0).integers(0, nodes, reads + AHEAD + 1, np.int32)
    table, sums = aligned_zeros(nodes, lanes), aligned_zeros(threads, HIDDEN)
    passes = max(1, 2**20 // reads)
    seconds = best_seconds(lambda: _GATHERERS[lanes](table, rows, sums, passes))
    return 4 * lanes * reads * passes / seconds


class Floor(NamedTuple):
    streaming: float  # bytes per second, each at this graph's table sizes
    wide_gathering: float
    narrow_gathering: float
    moved: int  # bytes per epoch
    seconds: float


def floor(nodes: int, edges: int, threads: int) -> Floor:
    """Adam rewrites three nodes x hidden tables. Each of the 2 x edges entries gathers one hidden
    row going forwards, and at least a row of classes in each of the other three propagations."""
    state, entries = 3 * nodes * HIDDEN * 4, 2 * edges
    moved = 2 * state, entries * HIDDEN * 4, 3 * entries * CLASSES * 4
    numba.set_num_threads(threads)
    wide, narrow = (gathering(nodes, lanes, entries, threads) for lanes in (HIDDEN, CLASSES))
    rates = streaming(state, threads), wide, narrow
    return Floor(*rates, sum(moved), sum(size / r for size, r in zip(moved, rates, strict=True)))
