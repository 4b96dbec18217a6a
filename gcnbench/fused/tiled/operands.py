"""A layer's input as it meets the weights: the three products, in each of the ways to make them."""

from typing import Protocol

import numpy as np

from gcnbench.fused.kernels.cpu.bfloat16 import from_float32, has_instructions
from gcnbench.fused.kernels.cpu.features import has_feature
from gcnbench.fused.kernels.cpu.steps import amx, blas, pairs
from gcnbench.fused.kernels.cpu.steps.tiles import Rows
from gcnbench.fused.tiled.parameters import Weight
from gcnbench.fused.tiled.program import TILE, Program


class Operand(Protocol):
    """A tile h. It lasts for one pass. Results are float32."""

    def multiply(self, weight: Weight, out: Rows, add: bool) -> None:
        """out = h @ weight, plus `out` if `add`."""

    def add_gradient(self, weight: Weight, gradient: Rows) -> None:
        """The weight's gradient gains h.T @ gradient."""


def in_pairs(program: Program) -> bool:
    """Whether dense products run on the CPU's bfloat16 instructions."""
    return program.storage == np.uint16 and pairs_are_faster()


def pairs_are_faster() -> bool:
    """Intel's vector instruction for them is slower than float32. Only AMD's CPUs have SSE4a."""
    return has_instructions() and (amx.is_usable() or has_feature("sse4a"))


def dense_operand(program: Program, h: Rows) -> "Dense | Paired":
    if not in_pairs(program):
        return Dense(program, h)
    return OnAmx(program, h) if amx.is_usable() else Paired(program, h)


class Dense:
    def __init__(self, program: Program, h: Rows) -> None:
        self.program, self.h = program, program.as_type(h, np.float32)

    def multiply(self, weight: Weight, out: Rows, add: bool) -> None:
        value = weight.matrix
        self.program.add(blas.multiply, blas.SGEMM, self.h, value, blas.AS_IS, add, out)

    def add_gradient(self, weight: Weight, gradient: Rows) -> None:
        self.program.add(blas.add_outer, blas.SGEMM, self.h, gradient, weight.gradient)

    def pass_back(self, weight: Weight, gradient: Rows, out: Rows, add: bool) -> None:
        """out = gradient @ weight.T, plus `out` if `add`."""
        value = weight.matrix
        self.program.add(blas.multiply, blas.SGEMM, gradient, value, blas.TRANSPOSED, add, out)


class Paired:
    def __init__(self, program: Program, h: Rows) -> None:
        self.program, self.h = program, program.as_type(h, np.uint16)

    def multiply(self, weight: Weight, out: Rows, add: bool) -> None:
        self._product(self.h, weight.laid_out(_row_pairs), out, add)

    def add_gradient(self, weight: Weight, gradient: Rows) -> None:
        h = self.program.once(self, lambda: self._paired(self.h))
        self.program.add(pairs.add_outer_pairs, h, self._paired(gradient), weight.gradient)

    def pass_back(self, weight: Weight, gradient: Rows, out: Rows, add: bool) -> None:
        rounded = self.program.as_type(gradient, np.uint16)
        self._product(rounded, weight.laid_out(_column_pairs), out, add)

    def _product(self, a: Rows, b: Rows, out: Rows, add: bool) -> None:
        self.program.add(pairs.multiply_pairs, a.as_pairs(), b, add, out)

    def _paired(self, x: Rows) -> Rows:
        out = self.program.tile(x.width, rows=TILE // 2)
        self.program.add(pairs.pair_rows, x, out)
        return out


class OnAmx(Paired):
    def add_gradient(self, weight: Weight, gradient: Rows) -> None:
        h = self.program.once(self, self._transposed)
        operands = h, self.h.width, self._paired(gradient), weight.gradient
        self.program.add(amx.add_outer_blocks, amx.shapes(h.width), *operands)

    def _product(self, a: Rows, b: Rows, out: Rows, add: bool) -> None:
        self.program.add(amx.multiply_blocks, amx.shapes(a.width // 2), a.as_pairs(), b, add, out)

    def _transposed(self) -> Rows:
        out = self.program.tile(TILE // 2, rows=self.h.width)
        self.program.add(amx.transpose, self._paired(self.h), out)
        return out


def _row_pairs(weight: np.ndarray) -> np.ndarray:
    halves = from_float32(weight).astype(np.uint32)
    return (halves[0::2] | halves[1::2] << 16).view(np.float32)


def _column_pairs(weight: np.ndarray) -> np.ndarray:
    return from_float32(weight).view(np.float32).T
