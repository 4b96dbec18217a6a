"""Dense features that are not in memory, and are read or drawn a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gcnbench.base.arrays import aligned_empty
from gcnbench.base.progress import tracked
from gcnbench.graphs.disk_array import DiskArray

PIECE_BYTES = 2**22


class RowSource(ABC):
    """Any rows can be read, in any order and any number of times."""

    shape: tuple[int, int]

    @abstractmethod
    def read(self, start: int, stop: int) -> np.ndarray:
        """Those rows, as a new float32 array in C order."""

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def piece_rows(self) -> int:
        return max(PIECE_BYTES // (4 * self.shape[1]), 1)

    def pieces(self) -> Iterator[tuple[int, np.ndarray]]:
        """In order, each with the number of its first row."""
        starts = range(0, len(self), self.piece_rows)
        pieces = (self.read(start, min(start + starts.step, len(self))) for start in starts)
        return zip(starts, tracked("reading the features", pieces, len(self)), strict=True)

    def whole(self) -> np.ndarray:
        out = aligned_empty(*self.shape)
        for start, piece in self.pieces():
            out[start : start + len(piece)] = piece
        return out


class FileRows(RowSource):
    def __init__(self, array: DiskArray) -> None:
        self.array, self.shape = array, (array.shape[0], array.shape[1])

    def read(self, start: int, stop: int) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(self.array[start:stop], np.float32)


class ChangedRows(RowSource):
    """`change` works in place, and on each row by itself."""

    def __init__(self, source: RowSource, change: Callable[[np.ndarray], object]) -> None:
        self.source, self.change, self.shape = source, change, source.shape

    def read(self, start: int, stop: int) -> np.ndarray:
        self.change(rows := self.source.read(start, stop))
        return rows


def in_pieces(features: Any) -> Iterator[tuple[int, Any]]:
    """As `RowSource.pieces`. Features in memory are one piece."""
    return features.pieces() if isinstance(features, RowSource) else iter([(0, features)])


def in_memory(features: Any) -> Any:
    return features.whole() if isinstance(features, RowSource) else features
