"""Which tiles and tables share a buffer: those that are never needed at the same time."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from gcnbench.fused.planner.symbols import Array, Symbol, arrays_in

Moment = tuple[int, float]  # a pass, and a step of it


class Life(NamedTuple):
    first: Moment
    last: Moment
    array: Array

    def ends_before(self, other: "Life") -> bool:
        """Within a pass, tiles are at different steps, so only rows that lie alike can follow."""
        alike = (self.array.life, self.array.nbytes) == (other.array.life, other.array.nbytes)
        return self.last < other.first if alike else self.last[0] < other.first[0]


def _lives(items: Sequence[Any], results: Iterable[Symbol]) -> list[Life]:
    first: dict[Array, Moment] = {}
    last: dict[Array, Moment] = {}
    for number, item in enumerate(items):
        for index, step in enumerate(item.steps):
            gathered = set(arrays_in(step.gathers))
            for array in arrays_in(step.arguments):
                first.setdefault(array, (number, index))
                until = number, math.inf if array in gathered else index
                last[array] = max(until, last.get(array, until))
    last |= dict.fromkeys(arrays_in(tuple(results)), (len(items), 0))
    return [Life(first[array], last[array], array) for array in first if array.life != "held"]


def place(items: Sequence[Any], results: Iterable[Symbol]) -> list[list[Life]]:
    """What each buffer holds, in the order of time. The largest buffers come first."""
    found: list[list[Life]] = []
    for life in sorted(_lives(items, results), key=lambda life: (-life.array.nbytes, life.first)):
        for buffer in reversed(found):
            gap = bisect_left(buffer, life.first, key=lambda other: other.first)
            follows = not gap or buffer[gap - 1].ends_before(life)
            if follows and (gap == len(buffer) or life.ends_before(buffer[gap])):
                buffer.insert(gap, life)
                break
        else:
            found.append([life])
    return found


def size_of(buffer: list[Life]) -> int:
    return max(life.array.nbytes for life in buffer)


def reused(wanted: Iterable[int], existing: Sequence[int]) -> Iterator[int | None]:
    """For each wanted size, the smallest of another program's buffers that is free and will do."""
    free = sorted(range(len(existing)), key=existing.__getitem__)
    for size in wanted:
        gap = bisect_left(free, size, key=existing.__getitem__)
        yield free.pop(gap) if gap < len(free) else None
