"""The most memory that was allocated at once, without what the allocator keeps in reserve.

glibc holds on to freed blocks under 32 MiB, which can double the resident peak of a mid-sized
case and all but vanishes in a large one. Predictions need the part that scales.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

SAMPLE_SECONDS = 0.001
_FIELDS = (
    "arena", "ordblks", "smblks", "hblks", "hblkhd", "usmblks", "fsmblks", "uordblks", "fordblks",
    "keepcost",
)  # fmt: skip


class _MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in _FIELDS]


class LiveMemory:
    """Samples from when it is made. It must be stopped before any epoch is timed."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._sampling = threading.Lock()
        self._thread: threading.Thread | None = None
        try:
            self._mallinfo: Any = ctypes.CDLL(None).mallinfo2
        except (OSError, AttributeError, TypeError):  # it needs glibc 2.33
            return
        self._mallinfo.restype = _MallocInfo
        self._baseline = self._peak = self._allocated()
        self._thread = threading.Thread(target=self._sample, daemon=True)
        self._thread.start()

    def _allocated(self) -> int:
        info = self._mallinfo()
        return info.uordblks + info.hblkhd

    def _sample(self) -> None:
        while not self._stopped.wait(SAMPLE_SECONDS):
            with self._sampling:
                self._peak = max(self._peak, self._allocated())

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._sampling:
            yield

    def stop(self) -> int | None:
        """The peak above the baseline, or None where it cannot be measured."""
        if self._thread is None:
            return None
        self._stopped.set()
        self._thread.join()
        return max(self._peak, self._allocated()) - self._baseline
