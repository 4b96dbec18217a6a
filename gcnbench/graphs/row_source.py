"""Dense features that are not in memory, and are read or drawn a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from gcnbench.base.arrays import aligned_empty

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
        for start in range(0, len(self), self.piece_rows):
            yield start, self.read(start, min(start + self.piece_rows, len(self)))

    def whole(self) -> np.ndarray:
        out = aligned_empty(*self.shape)
        for start, piece in self.pieces():
            out[start : start + len(piece)] = piece
        return out
