"""For an engine without torch, each line of its code is an operation.

A profiler of functions would miss most of NumPy's work, since operators and ufuncs make no calls
that it can see.
"""

import functools
import linecache
import os
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from textwrap import shorten
from types import FrameType
from typing import Any

from gcnbench.harness.worker.profiling.record import Costs, Trace

_PACKAGE, _STANDARD = Path(__file__).parents[3], Path(os.__file__).parent


def profile_lines(epoch: Callable[[], object], engine: type, file: Path) -> Costs:
    modules = (sys.modules.get(kind.__module__) for kind in engine.__mro__)
    tracer, earlier = _Tracer({getattr(own, "__file__", None) for own in modules}), sys.gettrace()
    tracemalloc.start()  # NumPy reports its arrays to it
    sys.settrace(tracer.on_call)
    try:
        epoch()
    finally:
        sys.settrace(earlier)
        tracemalloc.stop()
    tracer.trace.write(file)
    return tracer.costs


class _Tracer:
    """A line is charged for the libraries that it calls, but not for other traced lines."""

    def __init__(self, engine_files: set[str | None]) -> None:
        self.costs, self.trace = Costs(), Trace()
        self._is_traced = functools.cache(lambda file: file in engine_files or _is_the_users(file))
        self._lines: list[str | None] = []  # the one that is running, in each traced frame
        self._start, self._held = 0.0, 0

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self._is_traced(frame.f_code.co_filename):
            return None
        self._stop_clock()
        self._lines.append(None)
        self._start_clock()
        return self._on_event

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._stop_clock()
        if event == "line":
            self._lines[-1] = line = _name(frame.f_code.co_filename, frame.f_lineno)
            self.costs.add(line, 0.0)
        elif event == "return":
            self._lines.pop()
        self._start_clock()
        return self._on_event

    def _start_clock(self) -> None:
        tracemalloc.reset_peak()
        self._held = tracemalloc.get_traced_memory()[0]
        self._start = time.perf_counter()

    def _stop_clock(self) -> None:
        seconds = time.perf_counter() - self._start
        if self._lines and (line := self._lines[-1]):
            taken = max(tracemalloc.get_traced_memory()[1] - self._held, 0)
            self.costs.add(line, seconds, taken, calls=0)
            self.trace.add(line, self._start, seconds, taken)


def _is_the_users(name: str) -> bool:
    file = Path(name)
    installed = {"site-packages", "dist-packages"} & {*file.parts}
    return file.is_file() and not (installed or {_PACKAGE, _STANDARD} & {*file.parents})


@functools.cache
def _name(file: str, number: int) -> str:
    code = shorten(linecache.getline(file, number), 80, placeholder=" …")
    return f"{Path(file).name}:{number} {code}"
