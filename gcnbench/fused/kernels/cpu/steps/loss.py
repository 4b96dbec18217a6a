"""Softmax, cross-entropy and its gradient."""

import math
from typing import Any

import numpy as np

from gcnbench.fused.kernels.cpu.matrix import lane_sum
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import at, load, splat, store
from gcnbench.fused.kernels.cpu.vector_math import exp
from gcnbench.fused.kernels.cpu.vector_type import PIECE


def cross_entropy(
    tile: Tile, logits: Rows, classes: int, labels: Any, node_weight: float, losses: Any
) -> None:
    """The logits become their gradient. A label of -1 leaves its node out."""
    x, loss = logits.data, 0.0
    for r in range(tile.size):
        row, label = start(logits, tile, r), at(labels, tile.first + r)
        if label < 0:
            for c in range(0, logits.width, PIECE):
                store(x, row + c, splat(0, PIECE))
            continue
        top, labelled = at(x, row), at(x, row + label)
        for c in range(1, classes):
            top = max(top, at(x, row + c))
        for c in range(classes, logits.width):
            x[row + c] = -math.inf
        powers = splat(0, PIECE)
        for c in range(0, logits.width, PIECE):
            power = exp(load(x, row + c, PIECE) - top)
            powers += power
            store(x, row + c, power)
        total = lane_sum(powers)
        loss += math.log(total) + (top - labelled)
        shortfall = at(x, row + label) / total - np.float32(1)
        for c in range(0, logits.width, PIECE):
            store(x, row + c, load(x, row + c, PIECE) * (node_weight / total))
        x[row + label] = shortfall * node_weight
    losses[tile.thread] += loss
