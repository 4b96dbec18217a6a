"""The first layer's gradient, where that layer multiplies fixed features X and ReLU follows.

ReLU and dropout leave the gradient g mostly zeros, so X.T @ g can skip them. Batch norm would fill
them in, but what it adds is linear in z = X W. With X centred, the weights' gradient is

    (X.T @ g) * gain + (X.T @ X) @ W * slope,

for a gain and a slope of each column, and X.T @ X is made once.
"""

import numpy as np

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused.kernels.cpu.steps import blas
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, per_thread
from gcnbench.fused.tiled.nonzeros import Marked
from gcnbench.fused.tiled.norms import BatchNorm, Kept
from gcnbench.fused.tiled.parameters import ColumnSums, Weight
from gcnbench.fused.tiled.program import Program

ROWS_PER_FEATURE = 16  # with fewer nodes, the product with X.T @ X costs more than is saved


class GatedGradient:
    """`terms` are each X with its W."""

    def __init__(
        self, terms: list[tuple[Rows, Weight]], norm: BatchNorm | None, setup: Program
    ) -> None:
        self.terms, self.norm = terms, norm
        self.width = terms[0][0].width
        self.shifts = [np.zeros(self.width, np.float32) for _ in terms]
        if not norm:
            return
        sums = [ColumnSums(setup, x, x) for x, _ in terms]
        setup.run()
        self.shifts = [(-each.collect()[0] / setup.nodes).astype(np.float32) for each in sums]
        centred = self._centred(setup)
        parts = aligned_zeros(setup.threads, centred.width, centred.width)
        setup.add(blas.add_outer, blas.SGEMM, centred, centred, per_thread(parts))
        setup.run()
        self.gram = parts.sum(0)

    def _centred(self, program: Program) -> Rows:
        """A tile of all the features, side by side."""
        tile = program.tile(len(self.terms) * self.width)
        for number, (x, _) in enumerate(self.terms):
            program.copy(x, tile.columns(number * x.width, x.width), bias=self.shifts[number])
        return tile

    def backward(self, program: Program, kept: Kept, gradient: Rows) -> None:
        if self.norm:
            self.norm.sum_gradient(program, kept, gradient)
        x = self._centred(program)
        parts = aligned_zeros(program.threads, gradient.width, x.stride)
        Marked(program, gradient).add_outer(x, per_thread(parts).columns(0, x.width))
        program.after_pass(lambda: self._collect(parts[..., : x.width]))

    def _collect(self, parts: np.ndarray) -> None:
        total, weights = parts.sum(0).T, [weight for _, weight in self.terms]
        parts.fill(0)
        if self.norm:
            along = self.gram @ np.vstack([weight.value[:, : weight.width] for weight in weights])
            total = total * self.norm.affine.gain + along * self.norm.through_statistics.gain
        for weight, own in zip(weights, np.vsplit(total, len(weights)), strict=True):
            weight.partials[0, :, : weight.width] = own
