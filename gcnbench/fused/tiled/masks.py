"""The network's dropout masks: their keys for each epoch, and their values for the check."""

import numpy as np

from gcnbench.fused.kernels.cpu.steps.activation import NONE, Affine, activate
from gcnbench.fused.kernels.cpu.steps.dropout import NO_DROPOUT, Dropout
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, padded
from gcnbench.fused.tiled.program import Program


def dropout_of(rate: float, keys: np.ndarray) -> Dropout:
    return Dropout(keys, max(int(rate * 2**32), 1), 1 / (1 - rate))


class Masks:
    def __init__(self, rate: float, seed: int) -> None:
        self.rate, self.rng = rate, np.random.default_rng([seed, 5])
        self.keys: list[np.ndarray] = []

    def new(self) -> Dropout:
        if not self.rate:
            return NO_DROPOUT
        self.keys.append(np.zeros(2, np.uint32))
        return dropout_of(self.rate, self.keys[-1])

    def draw(self) -> None:
        drawn = self.rng.integers(2**32, size=(len(self.keys), 2), dtype=np.uint32)
        for keys, new in zip(self.keys, drawn, strict=True):
            keys[:] = new


def applied(dropout: Dropout, program: Program) -> Dropout:
    return dropout if program.training else NO_DROPOUT


def unchanged(width: int) -> Affine:
    zeros = np.zeros(width, np.float32)
    return Affine(zeros, zeros + 1, zeros.copy())


def gains(program: Program, dropout: Dropout, width: int) -> Rows:
    """A tile with dropout's gain where it keeps a value, and 0 elsewhere."""
    ones, out = Rows(np.ones(width, np.float32), width, stride=0), program.tile(width)
    program.add(activate, ones, unchanged(width), NONE, dropout, out)
    return out


def dense_mask(scratch: Program, dropout: Dropout, width: int, order: np.ndarray) -> np.ndarray:
    """Nodes x width, in the problem's own order."""
    tile = gains(scratch, dropout, padded(width))
    mask = scratch.copy(tile, scratch.take(tile.width, np.float32))
    scratch.run()
    return mask.data.reshape(-1, mask.width)[np.argsort(order), :width] != 0
