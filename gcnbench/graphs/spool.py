"""An array that is written a piece at a time, and moves to a temporary file once it is large."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

import numpy as np

from gcnbench.base.errors import UsageError, one_line
from gcnbench.graphs.disk_array import DiskArray, drop_pages, pieces_of

HELD_BYTES = 2**27

_folder: ContextVar[Path | None] = ContextVar("folder", default=None)


@contextmanager
def spilling(folder: Path | None) -> Iterator[None]:
    """Only within it is the disk used. A large graph that is made there has `DiskArray`s as its
    indices and weights, and so is fit only to be described and saved."""
    token = _folder.set(folder)
    try:
        yield
    finally:
        _folder.reset(token)


def no_room(folder: Path, cause: str) -> UsageError:
    return UsageError(
        f"cannot write the graph to {folder} ({cause}); free some space or set cache_dir, then run "
        "the same command with out= to resume"
    )


class Spool:
    """Its file has no name, so the system takes it back however the process ends."""

    def __init__(self, pieces: Iterable[np.ndarray] = (), spill: bool = False) -> None:
        """`spill` is for one of many, which goes to the disk whatever its size."""
        self._folder, self._room = _folder.get(), 0 if spill else HELD_BYTES
        self._held: list[np.ndarray] = []
        self._stored: DiskArray | None = None
        self._length = 0
        for piece in pieces:
            self.append(piece)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[np.ndarray]:
        for array in [self._stored] if self._stored else self._held:
            yield from pieces_of(array)

    def append(self, piece: np.ndarray) -> None:
        self._held.append(piece)
        self._length, self._room = self._length + len(piece), self._room - piece.nbytes
        if self._folder and self._room < 0:
            try:
                self._write(self._held)
            except OSError as error:
                raise no_room(self._folder, one_line(error)) from error

    def _write(self, pieces: list[np.ndarray]) -> None:
        if self._stored is None:
            new: IO[bytes] = tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
            self._stored = DiskArray(new, pieces[0].shape, pieces[0].dtype)
            weakref.finalize(self._stored, new.close)
        file: Any = self._stored.file
        start = file.tell()
        for piece in pieces:
            data = np.ascontiguousarray(piece).reshape(-1).view(np.uint8)
            while len(data):
                data = data[file.write(data) :]
        pieces.clear()
        self._stored.shape = self._length, *self._stored.shape[1:]
        if start // HELD_BYTES < file.tell() // HELD_BYTES:
            drop_pages(file, 0, file.tell())

    def array(self) -> Any:
        """In memory, or else a `DiskArray`. There has to be a piece, if only an empty one."""
        return self._stored or np.concatenate(self._held)
