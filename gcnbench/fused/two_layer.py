"""The shortcut for two narrow layers on identity features: see `kernels.cpu.two_layer`."""

import numpy as np

from gcnbench.arrays import aligned_copy, aligned_zeros
from gcnbench.fused.reductions import as_plain_gcn
from gcnbench.fused.workspace import Call, Workspace
from gcnbench.kernels.cpu import two_layer
from gcnbench.kernels.cpu.compiling import Static, bind
from gcnbench.kernels.cpu.layout import ROW_COST
from gcnbench.kernels.cpu.matrix import sign_words
from gcnbench.kernels.cpu.rows import PLAIN
from gcnbench.training.engine import Lap
from gcnbench.training.problem import Problem


class TwoLayerNetwork:
    blas_package = "scipy"

    def __init__(self, problem: Problem) -> None:
        problem = as_plain_gcn(problem)
        self.space = space = Workspace(problem)
        matrix, scale = space.matrix, space.scale
        hidden, classes = problem.weights[1].shape
        self.first = space.adopt(problem.weights[0])
        self.first *= scale[:, None]
        self.second = aligned_copy(problem.weights[1].T)
        update_bounds = space.balanced(matrix, 4 * ROW_COST)

        # A power of two, so that no record straddles cache lines.
        record = 1 << (classes + sign_words(hidden) - 1).bit_length()
        widths = Static(hidden), Static(classes), Static(record)
        self.scores = aligned_zeros(space.nodes, classes)
        gradient, records = aligned_zeros(space.nodes, classes), aligned_zeros(space.nodes, record)
        partials = space.scratch(hidden * classes)
        self.project = bind(
            two_layer.project, space.bounds, matrix, scale, self.first, self.second, self.scores,
            records, *widths,
        )  # fmt: skip
        self.loss = space.loss(matrix, self.scores, gradient)
        self.adams = space.adam(self.first, 0), space.adam(self.second, 1)
        self.updates: list[Call] = [
            bind(
                two_layer.record_gradients, space.bounds, matrix, scale, gradient, records,
                Static(classes), Static(record),
            ),
            bind(
                two_layer.update_first, update_bounds, matrix, scale, self.first, self.second,
                records, self.adams[0], partials, *widths,
            ),
            space.update(self.second, partials, self.adams[1]),
        ]  # fmt: skip

    def step(self, lap: Lap) -> float:
        self.space.clock[0] += 1
        self.project()
        loss: float = self.loss()
        lap("forward")
        for call in self.updates:
            call()
        return loss

    def weights(self) -> list[np.ndarray]:
        return [self.space.restore(self.first / self.space.scale[:, None]), self.second.T]

    def first_moments(self) -> list[np.ndarray]:
        first, second = (adam.mean for adam in self.adams)
        return [
            self.space.restore(first.reshape(self.first.shape)),
            second.reshape(self.second.shape).T,
        ]

    def dropout_masks(self) -> list[np.ndarray]:
        return []

    def logits(self) -> np.ndarray:
        logits = np.empty_like(self.scores)
        self.project()
        self.space.propagate(self.scores, logits, PLAIN._replace(scale=self.space.scale))()
        return self.space.restore(logits)
