"""This process's peak memory above a baseline, and the limit on it."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gcnbench.base import procfs
from gcnbench.base.units import format_bytes

SAMPLE_SECONDS = 0.002


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """For importing and compiling, which make many objects and little garbage. Going over them at
    Python's usual rate takes a fifth to a third of that time."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000, 20, 100)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class MemoryMeter:
    """Starts measuring when it is made."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        gc.collect()
        procfs.release_freed_memory()
        self.baseline = self._sampled = procfs.resident_bytes(os.getpid())
        self.method = "VmHWM" if _reset_high_water_mark() else "psutil"
        self._stopped = threading.Event()
        if self.method == "psutil":
            threading.Thread(target=self._sample, daemon=True).start()

    def _sample(self) -> None:
        while not self._stopped.wait(SAMPLE_SECONDS):
            self._sampled = max(self._sampled, procfs.resident_bytes(os.getpid()))

    def stop(self) -> None:
        self._stopped.set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """What is taken and given back meanwhile is no part of the peak."""
        before = self.baseline + self.peak()
        yield
        _reset_high_water_mark()
        self._sampled = before

    def peak(self) -> int:
        high = max(self._sampled, procfs.status_bytes("VmHWM") if self.method == "VmHWM" else 0)
        return max(high, procfs.resident_bytes(os.getpid()), self.baseline) - self.baseline

    def check(self) -> None:
        if (peak := self.peak()) > self.limit:
            raise MemoryError(
                f"the peak of {format_bytes(peak)} is over the limit of {format_bytes(self.limit)}"
            )


def within_ulimits(limit: int) -> int:
    """A ulimit counts what the libraries have reserved too, so it leaves less than it says."""
    left = (most - procfs.status_bytes(field) for field, most in procfs.ulimits().items())
    return max(0, min([limit, *left]))


def volunteer_for_the_oom_killer() -> None:
    """If the kernel has to kill something, let it be this process."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _reset_high_water_mark() -> bool:
    if procfs.HAS_PROC:
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
            return True
    return False
