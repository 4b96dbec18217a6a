"""An operand with many zeros, as ReLU and dropout leave: see `kernels.cpu.steps.nonzeros`."""

import functools
from collections.abc import Iterator

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import Static
from gcnbench.fused.kernels.cpu.features import register_lanes
from gcnbench.fused.kernels.cpu.steps import nonzeros as steps
from gcnbench.fused.kernels.cpu.steps.elementwise import clear
from gcnbench.fused.kernels.cpu.steps.tiles import Rows
from gcnbench.fused.tiled.parameters import Weight
from gcnbench.fused.tiled.program import TILE, Program

MARKED_COST = 1.5  # of one nonzero, in terms of a dense product


def worth_marking(density: float) -> bool:
    return MARKED_COST * density < 0.8


class Marked:
    def __init__(self, program: Program, h: Rows) -> None:
        self.program, self.h = program, h

    @functools.cached_property
    def _by_row(self) -> Rows:
        marks = self.program.tile(-(-self.h.width // steps.BITS), np.int64)
        self.program.add(steps.mark_rows, self.h, marks)
        return marks

    @functools.cached_property
    def _by_column(self) -> Rows:
        marks = self.program.tile(self.h.width, np.int64, rows=TILE // steps.BITS)
        self.program.add(steps.mark_columns, self.h, marks)
        return marks

    def multiply(self, weight: Weight, out: Rows, add: bool) -> None:
        for value, part, lanes in _panels(weight.matrix, out):
            self.program.add(steps.multiply_marked, self.h, self._by_row, value, add, part, lanes)

    def add_gradient(self, weight: Weight, gradient: Rows) -> None:
        self.add_outer(gradient, weight.gradient)

    def add_outer(self, x: Rows, out: Rows) -> None:
        """out += h.T @ x"""
        for part, total, lanes in _panels(x, out):
            self.program.add(steps.add_outer_marked, self.h, self._by_column, part, total, lanes)

    def gated(self, terms: list[tuple[Weight, Rows]], gain: float) -> Rows:
        """gain Σ gradient @ weight.T where h is not 0, and 0 elsewhere."""
        out = self.program.tile(self.h.width)
        self.program.add(clear, out)
        for weight, gradient in terms:
            for value, part, lanes in _panels(weight.matrix, gradient):
                self.program.add(steps.add_sampled, part, value, gain, self._by_column, out, lanes)
        return out


def _panels(a: Rows, b: Rows) -> Iterator[tuple[Rows, Rows, Static]]:
    """The columns that fill the registers a whole number of times, and then the rest."""
    lanes = register_lanes()
    rest = b.width % lanes
    whole = b.width - rest
    if whole:
        yield a.columns(0, whole), b.columns(0, whole), Static(lanes)
    if rest:
        yield a.columns(whole, rest), b.columns(whole, rest), Static(rest)
