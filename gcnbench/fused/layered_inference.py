"""The forward pass of any plain GCN. An array is used again as soon as it has been read.

As in `layers`, a layer's input is kept as s * H, for the degree scale s.
"""

import numpy as np
import scipy.sparse as sp

from gcnbench.fused.forward_pass import ForwardPass
from gcnbench.fused.kernels.cpu import dense
from gcnbench.fused.kernels.cpu.compiling import bind
from gcnbench.fused.kernels.cpu.rows import PLAIN, RELU, TILE, Epilogue, epilogue_rows
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.reductions import as_plain_gcn
from gcnbench.fused.tiled.program import Pool
from gcnbench.fused.workspace import Call, Workspace
from gcnbench.training.problem import Problem


class LayeredInference(ForwardPass):
    def __init__(self, problem: Problem) -> None:
        problem = as_plain_gcn(problem)
        chain = _Chain(space := Workspace(problem))
        activate = PLAIN._replace(mode=RELU, scale=space.scale**2)
        first, *later = [*[activate] * (len(problem.weights) - 1), chain.scaled]
        h = chain.first_layer(problem.features, problem.weights[0], first)
        for weights, epilogue in zip(problem.weights[1:], later, strict=True):
            h = chain.layer(h, weights, epilogue)
        super().__init__(space, chain.calls, h, chain.take(h.shape[1]))


class _Chain:
    """Each method adds calls, and returns the array that they leave their result in."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.pool, self.scaled = space, Pool(), PLAIN._replace(scale=space.scale)
        self.calls: list[Call] = []

    def first_layer(
        self, x: np.ndarray | sp.csr_array | None, weights: np.ndarray, epilogue: Epilogue
    ) -> np.ndarray:
        space, (inputs, outputs) = self.space, weights.shape
        if x is None:
            space.adopt(weights)[:] *= space.scale[:, None]
            return self._propagate(weights, epilogue)
        if not isinstance(x, np.ndarray):
            rows, product = x[space.order], self.take(outputs)
            indices = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
            matrix = Sparse(*indices, rows.data, False)
            self.calls.append(space.propagate(weights, product, self.scaled, matrix))
            return self._propagate(product, epilogue)
        space.adopt(x)
        if not len(space.matrix.indices):  # s is 1
            return self.layer(x, weights, epilogue)
        if inputs >= outputs:
            return self._propagate(self._multiply(x, weights, self.scaled), epilogue)
        scaled = self.take(inputs)
        self.calls.append(bind(epilogue_rows, space.even, x, scaled, self.scaled))
        return self.layer(scaled, weights, epilogue)

    def layer(self, h: np.ndarray, weights: np.ndarray, epilogue: Epilogue) -> np.ndarray:
        """epilogue(B @ h @ weights), propagated on the narrower side."""
        if not len(self.space.matrix.indices):  # B is I, as for `mlp` and `sgc`
            return self._multiply(h, weights, epilogue)
        if len(weights) < weights.shape[1]:
            return self._multiply(self._propagate(h, PLAIN), weights, epilogue)
        return self._propagate(self._multiply(h, weights, PLAIN), epilogue)

    def take(self, width: int) -> np.ndarray:
        return self.pool.take((self.space.nodes, width), np.float32)

    def _propagate(self, x: np.ndarray, epilogue: Epilogue) -> np.ndarray:
        out = self.take(x.shape[1])
        self._add(self.space.propagate(x, out, epilogue), x)
        return out

    def _multiply(self, x: np.ndarray, weights: np.ndarray, epilogue: Epilogue) -> np.ndarray:
        out, scratch = self.take(weights.shape[1]), self.space.scratch(TILE, weights.shape[1])
        self._add(bind(dense.multiply, self.space.even, x, weights, out, epilogue, scratch), x)
        return out

    def _add(self, call: Call, used_up: np.ndarray) -> None:
        self.calls.append(call)
        if any(used_up is own for own in self.pool.arrays):  # features and weights are not
            self.pool.give_back(used_up)
