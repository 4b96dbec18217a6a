"""Batch norm, layer norm and none. Each leaves an `Affine` for the activation to apply."""

from collections.abc import Callable

import numpy as np

from gcnbench.fused.kernels.cpu.steps import norms as steps
from gcnbench.fused.kernels.cpu.steps.activation import Affine
from gcnbench.fused.kernels.cpu.steps.tiles import Rows
from gcnbench.fused.tiled.masks import unchanged
from gcnbench.fused.tiled.parameters import ColumnSums, Weight
from gcnbench.fused.tiled.program import Program

MOMENTUM = 0.1  # torch's, for the running statistics

Kept = Callable[[Program], Rows]  # gives what `prepare` returned, in any later pass
Carry = Callable[[], Rows]  # ends the pass, and gives the same gradient in the next


class NoNorm:
    def __init__(self, width: int) -> None:
        self.affine = unchanged(width)

    def prepare(self, program: Program, z: Rows) -> Rows:
        """What the norm can do to a tile alone. The result is what has to be kept."""
        return z

    def finish(self, program: Program, z: Rows) -> None:
        """Make `affine` ready. It may end the pass."""

    def backward(self, program: Program, kept: Kept, gradient: Rows, carry: Carry) -> Rows:
        """From the gradient of `affine`'s output. It may end the pass."""
        return gradient


class LayerNorm(NoNorm):
    def __init__(self, gain: Weight, shift: Weight) -> None:
        self.gain, self.shift = gain, shift
        self.affine = Affine(np.zeros(gain.width, np.float32), gain.vector, shift.vector)
        width = gain.weights().size
        self.real = (np.arange(gain.width) < width).astype(np.float32), 1 / width

    def prepare(self, program: Program, z: Rows) -> Rows:
        self.scales = program.take(1, np.float32)
        program.add(steps.standardise, z, *self.real, z, self.scales)
        if not program.training:  # only the backward pass reads them
            program.release(self.scales)
        return z

    def backward(self, program: Program, kept: Kept, gradient: Rows, carry: Carry) -> Rows:
        standard = kept(program)
        sums = ColumnSums(program, gradient, standard)

        def collect() -> None:
            self.shift.partials[0, 0], self.gain.partials[0, 0] = sums.collect()

        program.after_pass(collect)
        arguments = standard, self.scales, self.gain.vector, *self.real, gradient
        program.add(steps.layer_norm_backward, *arguments)
        return gradient


class BatchNorm(NoNorm):
    """`frozen`: the statistics are given to `use`, so no gradient passes through them."""

    def __init__(self, gain: Weight, shift: Weight, nodes: int, frozen: bool = False) -> None:
        self.gain, self.shift, self.nodes, self.frozen = gain, shift, nodes, frozen
        self.affine = unchanged(gain.width)._replace(shift=shift.vector)
        self.through_statistics = unchanged(gain.width)._replace(centre=self.affine.centre)
        self.running_mean, self.running_variance = np.zeros(gain.width), np.ones(gain.width)

    def finish(self, program: Program, z: Rows) -> None:
        if not program.training:
            program.before_pass(lambda: self.use(self.running_mean, self.running_variance))
            return
        sums = ColumnSums(program, z, z)
        program.after_pass(lambda: self._measure(*sums.collect() / self.nodes))
        program.barrier()

    def _measure(self, mean: np.ndarray, mean_square: np.ndarray) -> None:
        variance = np.maximum(mean_square - mean * mean, 0)
        unbiased = variance * self.nodes / max(self.nodes - 1, 1)
        self.running_mean += MOMENTUM * (mean - self.running_mean)
        self.running_variance += MOMENTUM * (unbiased - self.running_variance)
        self.use(mean, variance)

    def use(self, mean: np.ndarray, variance: np.ndarray) -> None:
        self.mean, self.variance = mean.copy(), variance
        self.scale = (variance + steps.NORM_EPSILON) ** -0.5
        self.affine.centre[:], self.affine.gain[:] = mean, self.gain.vector * self.scale

    def backward(self, program: Program, kept: Kept, gradient: Rows, carry: Carry) -> Rows:
        self.sum_gradient(program, kept, gradient)
        inputs = carry(), self.affine.gain, kept(program), self.through_statistics
        program.add(steps.batch_norm_backward, *inputs, out := program.tile(gradient.width))
        return out

    def sum_gradient(self, program: Program, kept: Kept, gradient: Rows) -> None:
        """After this pass, the norm's own gradients and `through_statistics` are ready."""
        sums = ColumnSums(program, gradient, kept(program))
        program.after_pass(lambda: self._differentiate(*sums.collect()))

    def _differentiate(self, total: np.ndarray, along_z: np.ndarray) -> None:
        along_standard = (along_z - self.mean * total) * self.scale
        self.shift.partials[0, 0], self.gain.partials[0, 0] = total, along_standard
        factor = 0 if self.frozen else -self.affine.gain / self.nodes
        self.through_statistics.gain[:] = factor * along_standard * self.scale
        self.through_statistics.shift[:] = factor * total
