"""How kernels cut up their work: a program takes a tile of rows, and a thread a few columns."""

from collections.abc import Callable
from functools import partial
from typing import Any

import triton
import triton.language as tl

Launch = Callable[[], Any]


@triton.jit
def tile(number: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    """The rows of a tile, as a column. They are int64, since row * width can pass 2^31."""
    return number.to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]


INTERPRETED = not isinstance(tile, triton.JITFunction)  # as TRITON_INTERPRET decided
# Triton's default of four warps. The interpreter pays for each program, not for its size.
THREADS = 2048 if INTERPRETED else 128


def padded(width: int) -> int:
    """Triton's shapes are powers of two. The arrays themselves are not padded."""
    return 1 << (width - 1).bit_length()


def tile_rows(width: int) -> int:
    """So many that each thread loads one aligned vector for a neighbour."""
    vector = min(4, width & -width)
    return max(1, THREADS * vector // padded(width))


def tile_count(count: int, size: int) -> int:
    return -(-count // size)


def bind(kernel: Any, grid: tuple[int, ...], *arguments: Any) -> Launch:
    return partial(kernel[grid], *arguments, enable_fp_fusion=True) if all(grid) else lambda: None
