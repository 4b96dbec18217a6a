"""What batch and layer norm need beyond `activate` and `moments`."""

from typing import Any

import numpy as np

from gcnbench.fused.kernels.cpu.matrix import lane_sum
from gcnbench.fused.kernels.cpu.steps.activation import Affine, affine_piece
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import at, load, splat, sqrt, store
from gcnbench.fused.kernels.cpu.vector_type import PIECE

NORM_EPSILON = 1e-5  # torch's


def standardise(tile: Tile, z: Rows, real: Any, share: float, out: Rows, scales: Rows) -> None:
    """Give each row mean 0 and variance 1. `real` is 0 in the padding, and `share` is 1 / width."""
    for r in range(tile.size):
        source, target = start(z, tile, r), start(out, tile, r)
        total = squares = splat(0, PIECE)
        for c in range(0, z.width, PIECE):
            total += load(z.data, source + c, PIECE)
        mean = lane_sum(total) * share
        for c in range(0, z.width, PIECE):
            centred = (load(z.data, source + c, PIECE) - mean) * load(real, c, PIECE)
            squares += centred * centred
            store(out.data, target + c, centred)
        scale = np.float32(1) / sqrt(lane_sum(squares) * share + np.float32(NORM_EPSILON))
        for c in range(0, z.width, PIECE):
            store(out.data, target + c, load(out.data, target + c, PIECE) * scale)
        scales.data[start(scales, tile, r)] = scale


def layer_norm_backward(
    tile: Tile, standard: Rows, scales: Rows, gain: Any, real: Any, share: float, gradient: Rows
) -> None:
    """The gradient of the norm's output becomes that of its input."""
    for r in range(tile.size):
        source, target = start(standard, tile, r), start(gradient, tile, r)
        total = along = splat(0, PIECE)
        for c in range(0, standard.width, PIECE):
            g = load(gradient.data, target + c, PIECE) * load(gain, c, PIECE)
            total, along = total + g, along + g * load(standard.data, source + c, PIECE)
        mean, slope = lane_sum(total) * share, lane_sum(along) * share
        scale = at(scales.data, start(scales, tile, r))
        for c in range(0, standard.width, PIECE):
            g = load(gradient.data, target + c, PIECE) * load(gain, c, PIECE)
            g -= load(standard.data, source + c, PIECE) * slope + mean
            store(gradient.data, target + c, g * load(real, c, PIECE) * scale)


def batch_norm_backward(
    tile: Tile, gradient: Rows, gain: Any, z: Rows, through_statistics: Affine, out: Rows
) -> None:
    """out = gradient * gain + through_statistics(z)"""
    for r in range(tile.size):
        arriving, source, target = start(gradient, tile, r), start(z, tile, r), start(out, tile, r)
        for c in range(0, z.width, PIECE):
            direct = load(gradient.data, arriving + c, PIECE) * load(gain, c, PIECE)
            store(out.data, target + c, direct + affine_piece(z, source, c, through_statistics))
