"""How fast the machine is just now, by a fixed loop that runs no engine's code."""

import mmap
import statistics
import threading
import time

import numpy as np

# Changing any of these makes stored values incomparable.
BYTES, PASSES, WARM_UP, MOST_THREADS = 8 * 2**20, 40, 4, 4


def time_yardstick(threads: int) -> float | None:
    """The median seconds of one pass over a buffer, or None if there is no memory for it.

    Each thread copies what its neighbour wrote in the pass before. So the loop also feels how far
    apart the cores are, which on a virtual machine changes by the minute.
    """
    count = min(threads, MOST_THREADS)
    try:
        # A mapping of its own leaves the allocator as the engine would have found it.
        buffer = mmap.mmap(-1, BYTES)
    except OSError:
        return None
    halves = np.frombuffer(buffer, np.uint8)[: BYTES - BYTES % (2 * count)].reshape(2, count, -1)
    halves.fill(1)
    ends: list[float] = []
    barrier = threading.Barrier(count, action=lambda: ends.append(time.perf_counter()))

    def copy(own: int) -> None:
        for number in range(WARM_UP + PASSES):
            np.copyto(halves[number % 2, own], halves[1 - number % 2, own - 1])
            barrier.wait()

    others = [threading.Thread(target=copy, args=(own,), daemon=True) for own in range(1, count)]
    try:
        for thread in others:
            thread.start()
    except RuntimeError:  # no room for a thread's stack; those that started wait for ever
        return None
    copy(0)
    for thread in others:
        thread.join()
    return statistics.median(np.diff(ends[WARM_UP - 1 :]).tolist())
