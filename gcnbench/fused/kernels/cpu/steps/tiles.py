"""What a step works on: one tile of rows, in arrays whose width is a multiple of `PIECE`.

Only the steps that take `lanes` also read and write narrower arrays.
"""

from typing import Any, NamedTuple

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import Static, inlined
from gcnbench.fused.kernels.cpu.features import register_lanes
from gcnbench.fused.kernels.cpu.vector import splat, store
from gcnbench.fused.kernels.cpu.vector_type import PIECE

TILE = 128  # rows; a pass's tiles and weights should stay in the level-2 cache together


class Tile(NamedTuple):
    first: int  # its first row, among all
    size: int  # how many rows
    thread: int


class Rows(NamedTuple):
    """A matrix with a row for each node, or one for each thread, or one that all tiles share."""

    data: Any  # a flat array or, in a plan, what stands for one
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


def per_node(array: Any) -> Rows:
    return Rows(array.reshape(-1), array.shape[1], array.shape[1], per_row=array.shape[1])


def per_thread(array: Any) -> Rows:
    """From threads x rows x width."""
    _, rows, width = array.shape
    return Rows(array.reshape(-1), width, width, per_thread=rows * width)


def shared(array: Any) -> Rows:
    return Rows(array.reshape(-1), array.shape[1], array.shape[1])


NOTHING = np.empty(0, np.float32)  # for a vector that a step may do without
IN_ORDER = np.empty(0, np.int32)  # for the places of rows that stay where they are
NO_ROWS = Rows(NOTHING, 0, 0)


def padded(width: int) -> int:
    return -(-width // PIECE) * PIECE


def stored(width: int) -> int:
    """A few columns are not padded to a whole piece, so that more rows share a cache line."""
    return padded(width) if width > PIECE // 2 else 1 << (width - 1).bit_length()


def spread(width: int) -> int:
    """A stride of an odd number of cache lines, so that a column uses all the cache's sets."""
    return width + PIECE if width % (2 * PIECE) == 0 else width


def lanes_of(width: int) -> Static:
    """The columns to hold in registers at once. The last block overlaps, if it must."""
    blocks = -(-width // register_lanes())
    return Static(padded(-(-width // blocks)) if width >= PIECE else width)


@inlined
def start(rows: Rows, tile: Any, r: int) -> int:
    """Where row `r` of the tile begins."""
    return tile.first * rows.per_row + tile.thread * rows.per_thread + r * rows.stride


@inlined
def clear_padding(out: Rows, offset: int, lanes: int) -> None:
    """Before a narrow row is written into a padded one."""
    if lanes < PIECE and out.width > lanes:
        store(out.data, offset, splat(0, PIECE))
