"""The engine's interface: an epoch's program, and another for evaluation."""

import functools
from collections.abc import Callable

import numpy as np

from gcnbench.fused.kernels.cpu.steps.activation import activate
from gcnbench.fused.kernels.cpu.steps.dropout import NO_DROPOUT
from gcnbench.fused.kernels.cpu.steps.loss import cross_entropy
from gcnbench.fused.kernels.cpu.steps.tiles import Rows
from gcnbench.fused.tiled.assembly import Assembly
from gcnbench.fused.tiled.norms import BatchNorm
from gcnbench.fused.tiled.parameters import Parameter
from gcnbench.fused.tiled.program import Program
from gcnbench.fused.workspace import Call, Run, run
from gcnbench.training.engine import Lap
from gcnbench.training.problem import Problem


class TiledNetwork:
    blas_package = "scipy"

    def __init__(self, problem: Problem) -> None:
        self.shapes = [weight.shape for weight in problem.weights]
        self.parts = parts = Assembly(problem)
        del parts.initial
        self.space = space = parts.space
        self.classes = parts.classes
        labels = np.where(problem.train_mask, problem.labels, -1).astype(np.int32)[space.order]
        self.node_weight, self.losses = 1 / int(problem.train_mask.sum()), np.zeros(space.threads)

        self.program = program = parts.program(training=True)
        logits = self._forward(program)
        program.add(cross_entropy, logits, self.classes, labels, self.node_weight, self.losses)
        self.forward_calls = len(program.calls) + 1  # the loss's pass also begins the way back
        parts.output.backward(program, logits)
        program.finish()
        self.updates: list[Call] = [p.update for own in parts.parameters.values() for p in own]
        self.details = parts.details(program)

    def _forward(self, program: Program) -> Rows:
        for activation in self.parts.activations:
            activation.forward(program)
        return self.parts.output.forward(program)

    @np.errstate(all="ignore")  # a run that diverges shows it in its loss
    def step(self, lap: Lap, run: Run = run) -> float:
        self.space.clock[0] += 1
        self.parts.masks.draw()
        self.losses.fill(0)
        run(self.program.calls[: self.forward_calls])
        lap("forward")
        run(self.program.calls[self.forward_calls :])
        lap("backward")
        run(self.updates)
        lap("step")
        return float(self.losses.sum() * self.node_weight)

    def weights(self) -> list[np.ndarray]:
        return self._joined(Parameter.weights)

    def running_statistics(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of what evaluation reads, so writing to them restores a saved model."""
        return [
            (norm.running_mean[: activation.width], norm.running_variance[: activation.width])
            for activation in self.parts.activations
            if isinstance(norm := activation.norm, BatchNorm)
        ]

    def first_moments(self) -> list[np.ndarray]:
        return self._joined(Parameter.first_moment)

    def _joined(self, read: Callable[[Parameter], np.ndarray]) -> list[np.ndarray]:
        return [
            np.hstack([read(piece) for piece in pieces]).reshape(shape)
            for pieces, shape in zip(self.parts.parameters.values(), self.shapes, strict=True)
        ]

    def dropout_masks(self) -> list[np.ndarray]:
        return [read(self.parts.program()) for read in self.parts.mask_readers]

    @functools.cached_property
    def _evaluation(self) -> tuple[Program, np.ndarray]:
        program = self.parts.program(self.program.pool)
        logits = self._forward(program)
        out = program.copy(logits, program.take(logits.width, np.float32))
        program.finish()
        return program, out.data.reshape(-1, out.width)[: self.space.nodes, : self.classes]

    @np.errstate(all="ignore")
    def logits(self) -> np.ndarray:
        program, logits = self._evaluation
        run(program.calls)
        return self.space.restore(logits)

    @np.errstate(all="ignore")
    def embeddings(self) -> np.ndarray:
        program, last = self.parts.program(self.program.pool), self.parts.activations[-1]
        for activation in self.parts.activations:
            activation.forward(program)
        z = last.kept(program)
        out = program.take(z.width, np.float32)
        program.add(activate, z, last.norm.affine, last.function, NO_DROPOUT, out)
        program.run()
        return self.space.restore(out.data.reshape(-1, out.width)[: self.space.nodes, : last.width])
