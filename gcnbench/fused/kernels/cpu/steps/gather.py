"""The sparse product, a tile of rows at a time."""

from typing import Any

import numpy as np

from gcnbench.fused.kernels.cpu.sparse import Sparse, add_neighbours
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import at, load, splat, store


def gather(
    tile: Tile, matrix: Sparse, x: Rows, own: Rows, own_weight: float, factors: Any, out: Rows,
    lanes: int,
) -> None:  # fmt: skip
    """out = (own_weight * own + matrix @ x) * factors, with a factor for each node or none."""
    for r in range(tile.size):
        row = tile.first + r
        factor = at(factors, row) if len(factors) else np.float32(1)
        for block in range(0, out.width, lanes):
            c, total = min(block, out.width - lanes), splat(0, lanes)
            if own_weight:
                total = load(own.data, start(own, tile, r) + c, lanes) * own_weight
            total = add_neighbours(total, matrix, row, x.data, x.stride, c, lanes, lanes, lanes)
            store(out.data, start(out, tile, r) + c, total * factor)
