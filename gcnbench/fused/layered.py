"""Any GCN, as a chain of the layers in `layers`."""

import functools

import numpy as np
import scipy.sparse as sp

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused import layers
from gcnbench.fused.kernels.cpu.rows import PLAIN, RELU, Epilogue
from gcnbench.fused.reductions import as_plain_gcn
from gcnbench.fused.workspace import Call, Run, Workspace, run
from gcnbench.training.engine import Lap
from gcnbench.training.problem import Problem


class LayeredNetwork:
    blas_package = "scipy"

    def __init__(self, problem: Problem) -> None:
        problem = as_plain_gcn(problem)
        self.space = space = Workspace(problem)
        self.hidden = [layers.HiddenLayer(space, weights) for weights in problem.weights[1:]]
        self.layers = [_first_layer(problem, space), *self.hidden]
        self.drops = [_dropout(problem, space, depth) for depth in range(len(self.layers))]
        last = self.layers[-1]
        # A product is needed only until it is propagated, so the layers share one array.
        passing = functools.cache(aligned_zeros)
        self.products = [
            passing(*above.input.shape) if layer.propagates_last else above.input
            for layer, above in zip(self.layers, self.hidden, strict=False)
        ]
        self.products.append(aligned_zeros(space.nodes, last.weights.shape[1]))
        # The loss kernel does the last propagation; over no edges, that is the identity.
        self.last_matrix = space.matrix
        if not last.propagates_last:
            self.last_matrix = space.matrix._replace(indptr=np.zeros_like(space.matrix.indptr))
        gradient = aligned_zeros(*self.products[-1].shape)

        self.forward = self._forward(self.drops)
        self.loss = space.loss(self.last_matrix, self.products[-1], gradient)
        self.backward = self._backward(gradient)
        self.adams = [space.adam(layer.weights, depth) for depth, layer in enumerate(self.layers)]
        self.updates = [
            space.update(layer.weights, layer.partials, adam)
            for layer, adam in zip(self.layers, self.adams, strict=True)
        ]

    def _forward(self, drops: list[Epilogue]) -> list[Call]:
        calls = []
        for depth, above in enumerate(self.hidden):
            layer, product = self.layers[depth], self.products[depth]
            activate = drops[depth + 1]._replace(mode=RELU, scale=above.scale)
            if layer.propagates_last:
                calls += layer.forward(drops[depth], product, PLAIN)
                calls.append(self.space.propagate(product, above.input, activate))
            else:
                calls += layer.forward(drops[depth], product, activate)
        return calls + self.layers[-1].forward(drops[-1], self.products[-1], PLAIN)

    def _backward(self, loss_gradient: np.ndarray) -> list[Call]:
        calls = []
        arriving = [*(above.input for above in self.hidden), loss_gradient]
        for depth in reversed(range(len(self.layers))):
            layer, gradient = self.layers[depth], arriving[depth]
            if layer.propagates_last:
                calls.append(self.space.propagate(gradient, self.products[depth], PLAIN))
                gradient = self.products[depth]
            calls += layer.backward(self.drops[depth], gradient)
        return calls

    def step(self, lap: Lap, run: Run = run) -> float:
        self.space.clock[0] += 1
        run(self.forward)
        loss: float = run([self.loss])
        lap("forward")
        run(self.backward)
        lap("backward")
        run(self.updates)
        lap("step")
        return loss

    def weights(self) -> list[np.ndarray]:
        return [layer.in_problem_order(layer.weights) for layer in self.layers]

    def first_moments(self) -> list[np.ndarray]:
        return [
            layer.in_problem_order(adam.mean.reshape(layer.weights.shape))
            for layer, adam in zip(self.layers, self.adams, strict=True)
        ]

    def dropout_masks(self) -> list[np.ndarray]:
        return [layer.mask(drop) for layer, drop in zip(self.layers, self.drops, strict=True)]

    def logits(self) -> np.ndarray:
        run(self._forward([PLAIN] * len(self.layers)))
        logits, scaled = np.empty_like(self.products[-1]), PLAIN._replace(scale=self.space.scale)
        self.space.propagate(self.products[-1], logits, scaled, self.last_matrix)()
        return self.space.restore(logits)

    def embeddings(self) -> np.ndarray:
        run(self._forward([PLAIN] * len(self.layers)))
        return self.space.restore(self.hidden[-1].input / self.space.scale[:, None])


def _first_layer(problem: Problem, space: Workspace) -> layers.Layer:
    weights, features = problem.weights[0], problem.features
    if features is None:
        return layers.IdentityLayer(space, weights)
    if sp.issparse(features):
        return layers.SparseLayer(space, weights, features)
    return layers.FeatureLayer(space, weights, features, dropout=problem.dropout > 0)


def _dropout(problem: Problem, space: Workspace, depth: int) -> Epilogue:
    stream = np.random.default_rng([problem.seed, depth]).integers(2**63)
    return PLAIN._replace(
        gain=1 / (1 - problem.dropout),
        threshold=int(problem.dropout * 2**32),
        stream=int(stream),
        clock=space.clock,
    )
