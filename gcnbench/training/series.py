"""TEMPORARY: `worker.timer` has the series in use, and tests/worker its test."""

import tempfile
import weakref
from array import array
from typing import IO

HELD = 1024  # a run of no more epochs never touches the disk


class Series:
    def __init__(self) -> None:
        self._latest, self._spilled = array("d"), 0
        self._file: IO[bytes] | None = None

    def __len__(self) -> int:
        return self._spilled + len(self._latest)

    def append(self, value: float) -> None:
        self._latest.append(value)

    def spill(self) -> None:
        """Call it between epochs, while no clock runs."""
        if len(self._latest) < HELD:
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (closed along with the series)
            weakref.finalize(self, self._file.close)
        self._latest.tofile(self._file)
        self._latest, self._spilled = array("d"), len(self)

    def values(self) -> list[float]:
        earlier = array("d")
        if self._file:
            self._file.seek(0)
            earlier.frombytes(self._file.read())
        return (earlier + self._latest).tolist()
