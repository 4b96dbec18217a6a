"""Dense products by the CPU's bfloat16 instructions, which multiply two terms of a sum at once.

Operands come as pairs: each float32 holds two bfloat16 that are neighbours along the sum.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from gcnbench.fused.kernels.cpu import bfloat16
from gcnbench.fused.kernels.cpu.steps.blocked import Block, product_of
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import load, splat, store
from gcnbench.fused.kernels.cpu.vector_type import FLOAT, PIECE, lanewise, shuffle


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


_product = product_of(_add_products)


def multiply_pairs(tile: Tile, a: Rows, b: Rows, add: bool, out: Rows, block: Block) -> None:
    """out = a @ b, plus `out` if `add`. The pairs are of a's columns and of b's rows."""
    _product(tile, a, a.stride, 1, b, tile.size, a.width, add, out, block, None)


def add_outer_pairs(tile: Tile, a: Rows, b: Rows, out: Rows, block: Block) -> None:
    """out += a.T @ b, both in pairs of rows."""
    _product(tile, a, 1, a.stride, b, a.width, (tile.size + 1) // 2, True, out, block, None)
