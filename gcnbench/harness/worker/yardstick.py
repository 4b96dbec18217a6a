"""How fast the machine is just now, by fixed loops that run no engine's code."""

import mmap
import statistics
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Changing any of these makes stored values incomparable.
BYTES, VALUES, PASSES, WARM_UP, MOST_THREADS = 8 * 2**20, 2**15, 40, 4, 4


class _Rounds(NamedTuple):
    ends: list[float]  # of each timed pass, and of the one before them
    slowest: list[float]  # the seconds of each pass's slowest thread, without its waiting


def time_yardsticks(threads: int) -> dict[str, float]:
    """The median seconds of one pass of each loop that there is memory for, by its field.

    In the first, each thread copies what its neighbour wrote in the pass before. So it also feels
    how far apart the cores are, which on a virtual machine changes by the minute. The second only
    computes, and so feels a lower clock, or another guest on the same core.
    """
    count = min(threads, MOST_THREADS)
    try:
        # A mapping of its own leaves the allocator as the engine would have found it.
        buffer = mmap.mmap(-1, BYTES)
    except OSError:
        return {}
    halves = np.frombuffer(buffer, np.uint8)[: BYTES - BYTES % (2 * count)].reshape(2, count, -1)
    halves.fill(1)
    values = np.frombuffer(buffer, np.float32)[: 2 * count * VALUES].reshape(count, 2, VALUES)

    def copy(own: int, number: int) -> None:
        np.copyto(halves[number % 2, own], halves[1 - number % 2, own - 1])

    def compute(own: int, number: int) -> None:
        np.exp(values[own, 0], out=values[own, 1])

    found = {}
    if rounds := _rounds(copy, count):
        found["yardstick_seconds"] = statistics.median(np.diff(rounds.ends).tolist())
    values.fill(1)
    if rounds := _rounds(compute, count):  # it is so short that the waiting would swamp it
        found["arithmetic_yardstick_seconds"] = statistics.median(rounds.slowest)
    return found


def _rounds(work: Callable[[int, int], None], count: int) -> _Rounds | None:
    ends: list[float] = []
    spent = np.zeros((WARM_UP + PASSES, count))
    barrier = threading.Barrier(count, action=lambda: ends.append(time.perf_counter()))

    def run(own: int) -> None:
        for number in range(WARM_UP + PASSES):
            start = time.perf_counter()
            work(own, number)
            spent[number, own] = time.perf_counter() - start
            barrier.wait()

    others = [threading.Thread(target=run, args=(own,), daemon=True) for own in range(1, count)]
    try:
        for thread in others:
            thread.start()
    except RuntimeError:  # no room for a thread's stack; those that started wait for ever
        return None
    run(0)
    for thread in others:
        thread.join()
    return _Rounds(ends[WARM_UP - 1 :], spent[WARM_UP:].max(axis=1).tolist())
