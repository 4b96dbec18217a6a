"""What a step works on: one tile of rows, in arrays whose width is a multiple of `PIECE`."""

from typing import Any, NamedTuple

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import Static, inlined
from gcnbench.fused.kernels.cpu.features import register_lanes
from gcnbench.fused.kernels.cpu.vector_type import PIECE


class Tile(NamedTuple):
    first: int  # its first row, among all
    size: int  # how many rows
    thread: int


class Rows(NamedTuple):
    """A matrix with a row for each node, or one for each thread, or one that all tiles share."""

    data: np.ndarray  # flat
    width: int
    stride: int
    per_row: int = 0  # a tile starts at first * per_row + thread * per_thread
    per_thread: int = 0

    def columns(self, first: int, width: int) -> "Rows":
        return self._replace(data=self.data[first:], width=min(width, self.width - first))

    def panels(self, width: int | None) -> list["Rows"]:
        """Its columns, that many at a time, or all at once."""
        width = width or self.width
        return [self.columns(first, width) for first in range(0, self.width, width)]

    def as_pairs(self) -> "Rows":
        """Two bfloat16 in each float32."""
        return Rows(self.data.view(np.float32), *(number // 2 for number in self[1:]))


def per_node(array: np.ndarray) -> Rows:
    return Rows(array.reshape(-1), array.shape[1], array.shape[1], per_row=array.shape[1])


def per_thread(array: np.ndarray) -> Rows:
    """From threads x rows x width."""
    return Rows(array.reshape(-1), array.shape[2], array.shape[2], per_thread=array[0].size)


def shared(array: np.ndarray) -> Rows:
    return Rows(array.reshape(-1), array.shape[1], array.shape[1])


NOTHING = np.empty(0, np.float32)  # for a vector that a step may do without
NO_ROWS = Rows(NOTHING, 0, 0)


def padded(width: int) -> int:
    return -(-width // PIECE) * PIECE


def spread(width: int) -> int:
    """A stride of an odd number of cache lines, so that a column uses all the cache's sets."""
    return width + PIECE if width % (2 * PIECE) == 0 else width


def lanes_of(width: int) -> Static:
    """The columns to hold in registers at once. The last block overlaps, if it must."""
    return Static(padded(-(-width // -(-width // register_lanes()))))


@inlined
def start(rows: Rows, tile: Any, r: int) -> int:
    """Where row `r` of the tile begins."""
    return tile.first * rows.per_row + tile.thread * rows.per_thread + r * rows.stride
