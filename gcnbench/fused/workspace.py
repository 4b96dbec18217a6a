"""What every part of the fused engine shares: the reordered graph, the threads and the clock."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (loads the kernels' BLAS, so that it can be limited)
from threadpoolctl import threadpool_limits

from gcnbench.base.arrays import aligned_empty, aligned_zeros
from gcnbench.fused.kernels.cpu import layout, reordering
from gcnbench.fused.kernels.cpu.adam import Adam, adam_step, start_moments
from gcnbench.fused.kernels.cpu.compiling import Static, bind
from gcnbench.fused.kernels.cpu.layout import ROW_COST
from gcnbench.fused.kernels.cpu.loss import NODES, Targets, cross_entropy
from gcnbench.fused.kernels.cpu.rows import TILE, Epilogue
from gcnbench.fused.kernels.cpu.sparse import Sparse, lanes_for, product_arguments, propagate
from gcnbench.training.engine import BETA1, BETA2, EPSILON
from gcnbench.training.problem import Problem

Call = Callable[[], Any]
Run = Callable[[list[Call]], Any]  # `run`, or a profiler's stand-in

ADAM_GRAIN = 4096  # fewer weights than this are not worth a second thread


def run(calls: list[Call]) -> Any:
    """Returns what the last call does."""
    result = None
    for call in calls:
        result = call()
    return result


class Workspace:
    """Binds kernels to one problem. Per-node arrays are kept in `order`."""

    def __init__(self, problem: Problem) -> None:
        numba.set_num_threads(problem.threads)
        threadpool_limits(1, "blas")  # every thread of ours calls BLAS on its own tiles
        graph = problem.graph
        self.nodes, self.threads = graph.nodes, problem.threads
        self.lr, self.decays = problem.lr, problem.decays()
        self.clock = np.zeros(1, np.int64)
        self.order = reordering.degree_order(graph.indptr)
        scale = np.pad(graph.degree_scale()[self.order], (0, NODES))
        self.scale = scale[: self.nodes]
        if not problem.inference:
            labels = np.where(problem.train_mask, problem.labels, -1).astype(np.float32)
            node_weight = 1 / int(problem.train_mask.sum())
            self.targets = Targets(np.pad(labels[self.order], (0, NODES)), scale, node_weight)
        reordering.reorder_graph(
            graph.indptr, graph.indices, graph.weights, self.order, self.threads
        )
        self.matrix = Sparse(graph.indptr, graph.indices, graph.weights, loops=True)
        self.bounds = self.balanced(self.matrix)
        self.even = layout.even_bounds(self.nodes, self.threads)

    def adopt(self, per_node: np.ndarray) -> np.ndarray:
        """Put an array into this workspace's order, in place."""
        reordering.reorder_rows(per_node, self.order)
        return per_node

    def restore(self, per_node: np.ndarray) -> np.ndarray:
        """A copy in the problem's own order."""
        restored = np.empty_like(per_node)
        restored[self.order] = per_node
        return restored

    def balanced(self, matrix: Sparse, row_cost: int = ROW_COST) -> np.ndarray:
        return layout.balanced_bounds(matrix.indptr, self.threads, row_cost)

    def scratch(self, *shape: int) -> np.ndarray:
        return aligned_zeros(self.threads, *shape)

    def adam(self, weights: np.ndarray, depth: int) -> Adam:
        mean, square = aligned_empty(weights.size), aligned_empty(weights.size)
        bind(start_moments, layout.even_bounds(weights.size, self.threads), mean, square)()
        return Adam(mean, square, self.clock, self.lr, self.decays[depth], BETA1, BETA2, EPSILON)

    def update(self, weights: np.ndarray, partials: np.ndarray, adam: Adam) -> Call:
        bounds = layout.even_bounds(weights.size, self.threads, ADAM_GRAIN)
        return bind(
            adam_step, bounds, weights.reshape(-1), partials.reshape(-1, weights.size), adam
        )

    def propagate(
        self, x: np.ndarray, out: np.ndarray, epilogue: Epilogue, matrix: Sparse | None = None
    ) -> Call:
        bounds = self.bounds if matrix is None else self.balanced(matrix)
        return bind(propagate, *product_arguments(bounds, matrix or self.matrix, x, out, epilogue))

    def loss(self, matrix: Sparse, x: np.ndarray, gradient: np.ndarray) -> Call:
        classes = x.shape[1]
        scratch = self.scratch(2, TILE * classes)
        widths = Static(classes), lanes_for(classes)
        bounds = self.balanced(matrix, 2 * ROW_COST)
        return bind(cross_entropy, bounds, matrix, x, self.targets, gradient, scratch, *widths)
