"""Adam on the rows of a weight, as soon as their gradient is known, so that it is never stored."""

from gcnbench.fused.kernels.cpu.adam import Adam, adam_rates, adam_update
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import load, store


def adam_rows(tile: Tile, gradient: Rows, weight: Rows, adam: Adam, lanes: int) -> None:
    rates = adam_rates(adam)
    for r in range(tile.size):
        source, row = start(gradient, tile, r), start(weight, tile, r)
        for c in range(0, weight.width, lanes):
            value = load(weight.data, row + c, lanes)
            total = load(gradient.data, source + c, lanes) + value * adam.weight_decay
            mean, square = load(adam.mean, row + c, lanes), load(adam.square, row + c, lanes)
            change, mean, square = adam_update(total, mean, square, rates)
            store(weight.data, row + c, value - change)
            store(adam.mean, row + c, mean)
            store(adam.square, row + c, square)
