"""A file for the arrays that do not fit in memory.

It has no name, so the system frees it however the process ends. It bypasses the page cache, which
would be memory that no limit counts.
"""

import os
import sys
import tempfile
import weakref
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gcnbench.base.arrays import PAGE, aligned_empty
from gcnbench.base.errors import Unsupported, UsageError
from gcnbench.base.units import format_bytes
from gcnbench.fused.planner.placement import in_pages
from gcnbench.fused.planner.symbols import Array

IN_FLIGHT = 3  # transfers; an SSD needs several to be busy
IN_MEMORY = "tmpfs", "ramfs"


class Transfer(NamedTuple):
    writes: bool
    offset: int
    memory: np.ndarray  # whole pages of bytes


class Disk:
    def __init__(self, folder: Path | None, limit: int) -> None:
        if sys.platform != "linux":
            raise Unsupported("arrays can go to disk only on Linux")
        self.folder, self.limit = folder or Path(tempfile.gettempdir()), limit
        self.size = self.moved = 0  # bytes
        self._threads, self._pending = ThreadPoolExecutor(IN_FLIGHT), list[Future[None]]()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._file = tempfile.TemporaryFile(dir=self.folder, buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            if _file_system(self._file.fileno()) in IN_MEMORY:
                raise self._refusal("it is itself in memory")
            _bypass_cache(self._file.fileno())
        except OSError as error:
            raise self._refusal(error.strerror) from error

    def reserve(self, size: int) -> None:
        """A full disk shows now, and not in some later epoch."""
        if size > self.limit:
            raise MemoryError(
                f"the arrays that do not fit in memory take {format_bytes(size)}, "
                f"but the limit on disk is {format_bytes(self.limit)}"
            )
        if size > self.size:
            try:
                os.posix_fallocate(self._file.fileno(), 0, size)
            except OSError as error:
                raise self._refusal(f"{error.strerror}, for {format_bytes(size)}") from error
            self.size = size

    def exchange(self, transfers: Iterable[Transfer] = ()) -> None:
        """Wait for the last transfers, and start these."""
        pending, self._pending = self._pending, []
        for future in pending:
            future.result()
        for transfer in transfers:
            self._pending.append(self._threads.submit(self._move, *transfer))
            self.moved += transfer.memory.nbytes

    def _move(self, writes: bool, offset: int, memory: Any) -> None:
        try:
            done = (os.pwritev if writes else os.preadv)(self._file.fileno(), [memory], offset)
        except OSError as error:
            raise self._refusal(error.strerror) from error
        if done < len(memory):
            raise self._refusal("it may be full, since it moved only part of an array")

    def _refusal(self, cause: str | None) -> UsageError:
        return UsageError(
            f"{self.folder} cannot hold the arrays that do not fit in memory: {cause}. "
            "Make room there, or name a folder on another disk as the cache's"
        )


class Stored:
    """An array on disk, for a call to fill with runs of whole tiles. Other columns become zero."""

    def __init__(self, disk: Disk, offset: int, array: Array) -> None:
        self.disk, self.offset, self.row_bytes = disk, offset, array.row_bytes
        self.shape, self.dtype = array.shape, np.dtype(array.dtype)

    def __setitem__(self, key: tuple[slice, slice], values: np.ndarray) -> None:
        memory = aligned_empty(in_pages(len(values) * self.row_bytes), dtype=np.uint8, to=PAGE)
        memory.fill(0)
        np.ndarray((len(values), self.shape[1]), self.dtype, memory)[:, key[1]] = values
        self.disk.exchange([Transfer(True, self.offset + key[0].start * self.row_bytes, memory)])


def _bypass_cache(descriptor: int) -> None:
    import fcntl

    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_DIRECT)


def _file_system(descriptor: int) -> str | None:
    device = os.fstat(descriptor).st_dev
    mounts = (line.split() for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    number = b"%d:%d" % (os.major(device), os.minor(device))
    return next((own[own.index(b"-") + 1].decode() for own in mounts if own[2] == number), None)
