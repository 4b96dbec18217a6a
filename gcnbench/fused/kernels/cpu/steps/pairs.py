"""Dense products by the CPU's bfloat16 instructions, which multiply two terms of a sum at once.

Operands come as pairs: each float32 holds two bfloat16 that are neighbours along the sum.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from gcnbench.fused.kernels.cpu import bfloat16
from gcnbench.fused.kernels.cpu.compiling import inlined
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import at, load, splat, store
from gcnbench.fused.kernels.cpu.vector_type import FLOAT, PIECE, lanewise, shuffle

BLOCK_ROWS = 8  # of the result, held in registers; arrays have room for a whole last block


@intrinsic
def _paired(_: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        lanes = [lane // 2 + lane % 2 * PIECE for lane in range(2 * PIECE)]
        both = shuffle(builder, bfloat16.rounded(builder, x), lanes, bfloat16.rounded(builder, y))
        return builder.bitcast(both, ir.VectorType(FLOAT, PIECE))

    return lanewise(emit, a, b)


@intrinsic
def _add_products(_: Any, total: Any, a: Any, b: Any) -> Any:
    return lanewise(bfloat16.add_pair_products, total, a, b)


def pair_rows(tile: Tile, x: Rows, out: Rows) -> None:
    """Row k of `out` pairs rows 2k and 2k + 1 of `x`."""
    for r in range(0, tile.size, 2):
        source, target = start(x, tile, r), start(out, tile, r // 2)
        for c in range(0, x.width, PIECE):
            second = splat(0, PIECE)
            if r + 1 < tile.size:
                second = load(x.data, source + x.stride + c, PIECE)
            store(out.data, target + c, _paired(load(x.data, source + c, PIECE), second))


@inlined
def _block(
    a: Any, i: int, down: int, along: int, b: Rows, j: int, depth: int, add: bool, out: Rows,
    o: int, lanes: int,
) -> None:  # fmt: skip
    """Eight rows of the result. a[i + row * down + k * along] meets row k of `b`, from j."""
    t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = splat(0, lanes)
    for k in range(depth):
        row, here = load(b.data, j + k * b.stride, lanes), i + k * along
        t0 = _add_products(t0, at(a, here), row)
        t1 = _add_products(t1, at(a, here + down), row)
        t2 = _add_products(t2, at(a, here + 2 * down), row)
        t3 = _add_products(t3, at(a, here + 3 * down), row)
        t4 = _add_products(t4, at(a, here + 4 * down), row)
        t5 = _add_products(t5, at(a, here + 5 * down), row)
        t6 = _add_products(t6, at(a, here + 6 * down), row)
        t7 = _add_products(t7, at(a, here + 7 * down), row)
    for r, total in enumerate((t0, t1, t2, t3, t4, t5, t6, t7)):
        target = o + r * out.stride
        store(out.data, target, total + load(out.data, target, lanes) if add else total)


@inlined
def _product(
    tile: Tile, a: Rows, down: int, along: int, b: Rows, rows: int, depth: int, add: bool, out: Rows
) -> None:
    for c in range(0, out.width, 2 * PIECE):
        j = start(b, tile, 0) + c
        for r in range(0, rows, BLOCK_ROWS):
            i, o = start(a, tile, 0) + r * down, start(out, tile, r) + c
            if c + PIECE < out.width:
                _block(a.data, i, down, along, b, j, depth, add, out, o, 32)
            else:
                _block(a.data, i, down, along, b, j, depth, add, out, o, 16)


def multiply_pairs(tile: Tile, a: Rows, b: Rows, add: bool, out: Rows) -> None:
    """out = a @ b, plus `out` if `add`. The pairs are of a's columns and of b's rows."""
    _product(tile, a, a.stride, 1, b, tile.size, a.width, add, out)


def add_outer_pairs(tile: Tile, a: Rows, b: Rows, out: Rows) -> None:
    """out += a.T @ b, both in pairs of rows."""
    _product(tile, a, 1, a.stride, b, a.width, (tile.size + 1) // 2, True, out)
