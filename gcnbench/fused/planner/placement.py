"""Which tiles and tables share a buffer: those that are never needed at the same time."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from gcnbench.base.arrays import PAGE
from gcnbench.fused.planner.symbols import Array, Symbol, arrays_in

Moment = tuple[int, float]  # a pass, and a step of it


class Life(NamedTuple):
    first: Moment
    last: Moment
    array: Array

    def ends_before(self, other: "Life") -> bool:
        """Within a pass, tiles are at different steps, so only rows that lie alike can follow."""
        a, b = self.array, other.array
        alike = (a.life, a.shape[0], a.nbytes) == (b.life, b.shape[0], b.nbytes)
        return self.last < other.first if alike else self.last[0] < other.first[0]


def lives_of(items: Sequence[Any], results: Iterable[Symbol]) -> list[Life]:
    first: dict[Array, Moment] = {}
    last: dict[Array, Moment] = {}
    for number, item in enumerate(items):
        for array in item.traffic.memory if item.traffic else ():
            first[array], last[array] = (number, 0), (number, math.inf)
        for index, step in enumerate(item.steps):
            gathered = set(arrays_in(step.gathers))
            for array in arrays_in(step.arguments):
                first.setdefault(array, (number, index))
                until = number, math.inf if array in gathered else index
                last[array] = max(until, last.get(array, until))
    last |= dict.fromkeys(arrays_in(tuple(results)), (len(items), 0))
    return [Life(first[array], last[array], array) for array in first if array.life != "held"]


def place(lives: Iterable[Life]) -> list[list[Life]]:
    """What each buffer holds, in the order of time. The largest buffers come first."""
    found: list[list[Life]] = []
    for life in sorted(lives, key=lambda life: (-life.array.nbytes, life.first)):
        for buffer in reversed(found):
            gap = bisect_left(buffer, life.first, key=lambda other: other.first)
            follows = not gap or buffer[gap - 1].ends_before(life)
            if follows and (gap == len(buffer) or life.ends_before(buffer[gap])):
                buffer.insert(gap, life)
                break
        else:
            found.append([life])
    return found


def in_pages(size: int) -> int:
    return -(-size // PAGE) * PAGE


def size_of(buffer: list[Life]) -> int:
    return max(life.array.nbytes for life in buffer)


def shared_size(*programs: list[list[Life]]) -> int:
    """Programs take turns at the same buffers: each one's largest is the same, and so on."""
    sizes = (map(size_of, buffers) for buffers in programs)
    return sum(map(max, zip_longest(*sizes, fillvalue=0)))
