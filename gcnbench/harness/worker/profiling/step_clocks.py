"""The share of each step in a pass. A clock goes between the steps, which still run tile by tile
on all threads, so they find the caches as they do in a timed epoch."""

import ctypes
import functools
import sys
from typing import Any

import numba
import numpy as np
from numba import types

from gcnbench.fused.kernels.cpu.steps.passes import BoundStep, Schedule, bind_pass

LINE = 8  # words for each thread, a cache line: a timespec, and then the sum of all readings
TIME_UTC = 1


class ClockedPass:
    def __init__(self, call: Any) -> None:
        """`call` is from `bind_pass`."""
        self.steps: list[BoundStep] = call.steps
        schedule = Schedule(*call.args[1:])
        self._words = np.zeros((len(self.steps) + 1, len(schedule.bounds) - 1, LINE), np.int64)
        first, *later = (BoundStep("clock", _clock().address, own, ()) for own in self._words)
        pairs = zip(self.steps, later, strict=True)
        self.run = bind_pass([first, *(step for pair in pairs for step in pair)], schedule)

    def shares(self) -> list[float]:
        """Once it has run. The sums wrap around, which leaves their differences right."""
        spent = np.diff(self._words[:, :, 2], axis=0).sum(axis=1).clip(1)
        return (spent / spent.sum()).tolist()


@functools.cache
def _clock() -> Any:
    """A step that reads the time. C11's function is the one that every system has."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
    timespec_get = prototype(("timespec_get", library))

    def read(words: Any, first: int, size: int, thread: int) -> None:
        own = numba.carray(words, (thread + 1) * LINE)[thread * LINE :]
        timespec_get(own.ctypes.data, TIME_UTC)
        own[2] += own[0] * 10**9 + own[1]

    return numba.cfunc(types.void(types.CPointer(types.int64), *[types.int64] * 3))(read)
