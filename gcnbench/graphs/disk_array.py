"""Arrays that stay in a file. They are read and never mapped, since mapped pages are memory."""

import math
import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from gcnbench.base.errors import UsageError

LARGE_BYTES = 2**24  # anything smaller is simply held in memory
PIECE_BYTES = 2**21
LARGEST_PAGE = 2**22  # the kernel drops only those that lie wholly within a range


def drop_pages(file: IO[bytes], start: int, stop: int) -> None:
    """From the page cache, where they would crowd out others and make the disk look like memory."""
    if hasattr(os, "posix_fadvise"):
        start = max(start - LARGEST_PAGE, 0)
        with suppress(OSError):
            os.posix_fadvise(file.fileno(), start, stop - start, os.POSIX_FADV_DONTNEED)


def stamp_of(file: IO[bytes]) -> tuple[int, int]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_mtime_ns


@dataclass(eq=False)
class DiskArray:
    """A slice of its rows is a new array."""

    file: Path | IO[bytes]  # a path is opened for each read, so threads can share it
    shape: tuple[int, ...]
    dtype: np.dtype
    offset: int = 0
    by_column: bool = False  # Fortran's order, for two dimensions
    stamp: tuple[int, int] | None = None  # of a file that somebody may change

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def transposed(self) -> "DiskArray":
        return replace(self, shape=self.shape[::-1], by_column=not self.by_column)

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        out = np.empty((stop - start, *self.shape[1:]), self.dtype, "F" if self.by_column else "C")
        if self.by_column:
            runs = {k * len(self) + start: column for k, column in enumerate(out.T)}
        else:
            runs = {start * math.prod(self.shape[1:]): out.reshape(-1)}
        try:
            self._read(runs)
        except OSError as error:
            raise UsageError(
                f"{self.file}: {error.strerror or error}. It is large, so it is read whenever it "
                "is needed; leave it as it is, or give the data again"
            ) from error
        return out

    def _read(self, runs: dict[int, np.ndarray]) -> None:
        opened: Any = (
            self.file.open("rb") if isinstance(self.file, Path) else nullcontext(self.file)
        )
        with opened as file:
            for first, run in runs.items():
                start = file.seek(self.offset + first * self.dtype.itemsize)
                if file.readinto(run.view(np.uint8)) < run.nbytes:
                    raise OSError("it has become shorter")
                if self.nbytes >= LARGE_BYTES:
                    drop_pages(file, start, start + run.nbytes)
            if self.stamp and self.stamp != stamp_of(file):
                raise OSError("it has changed since it was first read")


def pieces_of(array: Any) -> Iterator[np.ndarray]:
    """The rows of an array in memory or on disk, in order."""
    step = max(PIECE_BYTES // (8 * max(math.prod(array.shape[1:]), 1)), 1)
    return (array[start : start + step] for start in range(0, len(array), step))
