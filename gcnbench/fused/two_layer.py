"""The shortcut for two narrow layers on identity features: see `kernels.cpu.two_layer`."""

import numpy as np

from gcnbench.base.arrays import aligned_copy, aligned_zeros
from gcnbench.fused.forward_pass import ForwardPass
from gcnbench.fused.kernels.cpu import two_layer
from gcnbench.fused.kernels.cpu.compiling import Static, bind
from gcnbench.fused.kernels.cpu.layout import ROW_COST
from gcnbench.fused.kernels.cpu.matrix import sign_words
from gcnbench.fused.kernels.cpu.rows import PLAIN, RELU
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.kernels.cpu.steps.tiles import NOTHING, per_node
from gcnbench.fused.kernels.cpu.vector_type import PIECE
from gcnbench.fused.reductions import as_plain_gcn
from gcnbench.fused.tiled.adjacency import BLOCK_SHIFT, Adjacency
from gcnbench.fused.tiled.program import Program, schedule_of
from gcnbench.fused.workspace import Call, Run, Workspace, run
from gcnbench.training.engine import Lap
from gcnbench.training.problem import Problem


class _Projection:
    """`forward` makes the `scores` that the last layer propagates, and signs in the `records`."""

    def __init__(self, problem: Problem) -> None:
        problem = as_plain_gcn(problem)
        self.space = space = Workspace(problem)
        hidden, classes = problem.weights[1].shape
        self.first = space.adopt(problem.weights[0])
        self.first *= space.scale[:, None]
        self.second = aligned_copy(problem.weights[1].T)

        # A power of two, so that no record straddles cache lines.
        free = max(classes - 1, 1)
        record = 1 << (free + sign_words(hidden) - 1).bit_length()
        self.widths = Static(hidden), Static(classes), Static(free), Static(record)
        self.scores = aligned_zeros(space.nodes, classes)
        self.records = aligned_zeros(space.nodes, record)
        self.forward, left, rows = _sum_in_blocks(problem, space, self.first)
        self.forward.append(
            bind(
                two_layer.project, space.balanced(left), left, space.scale, rows, self.second,
                self.scores, self.records, *self.widths,
            )
        )  # fmt: skip


class TwoLayerInference(ForwardPass):
    def __init__(self, problem: Problem) -> None:
        parts = _Projection(problem)
        space, scores = parts.space, parts.scores
        # No signs are read, and a record is at least as wide as the logits that replace it.
        logits = np.ndarray(scores.shape, scores.dtype, parts.records)
        last = space.propagate(scores, logits, PLAIN._replace(scale=space.scale))
        super().__init__(space, [*parts.forward, last], logits, scores)


class TwoLayerNetwork(_Projection):
    blas_package = "scipy"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        space, records, widths = self.space, self.records, self.widths
        matrix, scale = space.matrix, space.scale
        update_bounds = space.balanced(matrix, 4 * ROW_COST)
        gradient, partials = aligned_zeros(*self.scores.shape), space.scratch(self.second.size)
        self.loss = space.loss(matrix, self.scores, gradient)
        self.adams = space.adam(self.first, 0), space.adam(self.second, 1)
        self.updates: list[Call] = [
            bind(
                two_layer.record_gradients, space.bounds, matrix, scale, gradient, records,
                *widths[1:],
            ),
            bind(
                two_layer.update_first, update_bounds, matrix, scale, self.first, self.second,
                records, self.adams[0], partials, *widths,
            ),
            space.update(self.second, partials, self.adams[1]),
        ]  # fmt: skip

    def step(self, lap: Lap, run: Run = run) -> float:
        self.space.clock[0] += 1
        run(self.forward)
        loss: float = run([self.loss])
        lap("forward")
        run(self.updates)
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
        run(self.forward)
        self.space.propagate(self.scores, logits, PLAIN._replace(scale=self.space.scale))()
        return self.space.restore(logits)

    def embeddings(self) -> np.ndarray:
        hidden, activate = aligned_zeros(*self.first.shape), PLAIN._replace(mode=RELU)
        self.space.propagate(self.first, hidden, activate._replace(scale=self.space.scale))()
        return self.space.restore(hidden)


def _sum_in_blocks(
    problem: Problem, space: Workspace, first: np.ndarray
) -> tuple[list[Call], Sparse, np.ndarray]:
    """On a dense graph, calls that make B @ first. With them, the product that is left to make."""
    adjacency, rows = Adjacency.of(space, problem), per_node(first)
    nodes, edges = adjacency.size
    # Weights, moments and sums; the edges whole and in blocks; and each block's row pointers.
    needed = nodes * (4 * 4 * rows.width + 8 * (nodes >> BLOCK_SHIFT)) + (8 + 4) * edges
    if rows.width % PIECE or not adjacency.in_blocks(rows, "all") or problem.is_tight(needed):
        return [], space.matrix, first
    program = Program(schedule_of(space.matrix.indptr, space.threads), np.float32)
    sums = aligned_zeros(*first.shape)
    adjacency.multiply(program, rows, 1.0, NOTHING, "all", per_node(sums))
    return program.calls, space.matrix._replace(indptr=np.zeros_like(space.matrix.indptr)), sums
