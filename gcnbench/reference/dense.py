"""Any model in float64 on dense matrices, with the dropout masks that the engine drew.

The operators are written from their formulas and share nothing with an engine's. The model's own
file is shared; the tests hold each to formulas of their own.
"""

import math
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.engines.torch_base import TorchBase
from gcnbench.engines.torch_family import LEAK, TorchFamily
from gcnbench.errors import Incorrect
from gcnbench.graphs.graph import Graph
from gcnbench.models.operators import Product
from gcnbench.reference.sparse_gcn import KINK, Derivatives
from gcnbench.training.protocol import Problem

MOST_KINK_PASSES = 16
JITTER = 2e-6  # several roundings of a float32
CANCELLATION = 1e-5  # of the largest gradient; a score's or λ's is a sum of terms that cancel


class _DenseOperators(TorchFamily):
    def __init__(self, problem: Problem) -> None:
        self.replayed: list[np.ndarray] | None = None
        self.rates: list[float] = []
        self.kinks, self.flipped = 0, -1
        super().__init__(problem)
        self.prepare_graph(problem.graph)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array.astype(np.float64) if array.dtype.kind == "f" else array)

    def prepare_graph(self, graph: Graph) -> None:
        kind, self_loop, weighted = self.model.propagation
        b = self.tensor(graph.adjacency().toarray())
        b = (b if weighted else b.ne(0).double()) + self_loop * torch.eye(len(b), dtype=b.dtype)
        inverse = (1 / b.sum(1, keepdim=True)).nan_to_num(posinf=0)
        symmetric = inverse.sqrt() * b * inverse.sqrt().T
        self.dense = {"symmetric": symmetric, "laplacian": -symmetric, "mean": inverse * b}.get(
            kind, b
        )

    def multiplier(self, matrix: Tensor, transposed: Tensor | None = None) -> Product:
        return matrix.to_dense().matmul

    def propagate(self, x: Tensor) -> Tensor:
        return self.dense @ x

    def _mask(self, rate: float, shape: tuple[int, ...]) -> Tensor:
        self.rates.append(rate)
        mask = np.ones(shape) if self.replayed is None else self.replayed[len(self.rates) - 1]
        if mask.shape != shape:
            raise Incorrect(f"dropout mask {len(self.rates)} is {mask.shape}, and not {shape}")
        return torch.tensor(mask, dtype=torch.float64)

    def dropout(self, x: Tensor) -> Tensor:
        if not (self.rate and self.training):
            return x
        return x * self._mask(self.rate, tuple(x.shape)) / (1 - self.rate)

    def thinned(self, rate: float) -> Product:
        if not (rate and self.training):
            return self.propagate
        upper = self.dense.triu()
        upper[upper != 0] *= self._mask(rate, (int(upper.count_nonzero()),))
        return (upper + upper.T).matmul

    def _positive(self, x: Tensor) -> Tensor:
        """x > 0, but for one share of the values so near 0 that float32 may differ."""
        positive, size = x > 0, x.detach().abs()
        near = ((size > 0) & (size < KINK * size.mean())).nonzero()
        for place in near:
            positive[tuple(place)] ^= self.kinks % MOST_KINK_PASSES == self.flipped
            self.kinks += 1
        return positive

    def relu(self, hidden: Tensor) -> Tensor:
        return hidden * self._positive(hidden)

    def attend(self, z: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        linked = self.dense != 0
        scores = (receiving[:, None] + sending[None])[linked]
        table = torch.full((*linked.shape, z.shape[1]), -math.inf, dtype=z.dtype)
        table[linked] = torch.where(self._positive(scores), scores, LEAK * scores)
        shares = torch.zeros_like(table)
        shares[linked] = self.dropout(table.softmax(1)[linked])
        return torch.einsum("ijh,jhw->ihw", shares, z)


class FamilyReference:
    def __init__(self, problem: Problem) -> None:
        features: Any = problem.features
        if features is not None:  # the engine may overwrite the problem's arrays
            features = features.copy() if sp.issparse(features) else np.array(features)
        own = {**vars(problem), "features": features, "device": "cpu"}
        self.ops, self.decays, self.epoch = _DenseOperators(Problem(**own)), problem.decays(), 0
        self._loss_and_gradients()
        self.mask_rates = list(self.ops.rates)

    def _set(self, weights: list[np.ndarray]) -> None:
        for parameter, weight in zip(self.ops.parameters, weights, strict=True):
            parameter.data = torch.tensor(weight)

    def _loss_and_gradients(self, flipped: int = -1) -> tuple[float, list[np.ndarray]]:
        ops = self.ops
        ops.rates, ops.kinks, ops.flipped = [], 0, flipped
        if ops.batches:
            ((loss, _),) = ops.batches.losses(self.epoch)  # a check has one batch an epoch
        else:
            loss = ops.loss(ops.forward())
        return loss.item(), [g.numpy() for g in torch.autograd.grad(loss, ops.parameters)]

    def derivatives(self, weights: list[np.ndarray], masks: list[Any]) -> Derivatives:
        self._set(weights)
        self.ops.replayed = masks
        loss, gradients = self._loss_and_gradients()
        floor = CANCELLATION * max(abs(gradient).max() for gradient in gradients)
        slack = [np.full_like(gradient, floor) for gradient in gradients]
        for flipped in range(min(self.ops.kinks, MOST_KINK_PASSES)):
            others = self._loss_and_gradients(flipped)[1]
            slack = [s + abs(a - b) for s, a, b in zip(slack, gradients, others, strict=True)]
        # Where attention or sums blow up, rounding to float32 alone moves the gradients.
        rng = np.random.default_rng(self.epoch)
        self._set([w * (1 + JITTER * rng.standard_normal(w.shape)) for w in weights])
        others = self._loss_and_gradients()[1]
        slack = [s + abs(a - b).max() for s, a, b in zip(slack, gradients, others, strict=True)]
        self.epoch += 1
        terms = zip(gradients, self.decays, weights, strict=True)
        return Derivatives(loss, [gradient + decay * w for gradient, decay, w in terms], slack)

    def logits(self, weights: list[np.ndarray]) -> np.ndarray:
        """Full-batch, for the sampled models too."""
        self._set(weights)
        ops = self.ops
        ops.training, ops.flipped = False, -1
        with torch.no_grad():
            logits = TorchBase.forward(ops).numpy()
        ops.training = True
        return logits
