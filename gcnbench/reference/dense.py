"""The loss and gradients of any model, from its formula by autograd in float64."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.models.sampled import Loader, Sampled
from gcnbench.reference.replay import MOST_KINK_PASSES, Replay
from gcnbench.reference.sparse_gcn import Derivatives
from gcnbench.targets import load_target
from gcnbench.training.problem import Problem

JITTER = 2e-6  # several roundings of a float32
CANCELLATION = 1e-5  # of the largest gradient; a score's or λ's is a sum of terms that cancel


class DenseReference:
    """It copies what it needs, since the engine may overwrite the problem's arrays."""

    def __init__(self, problem: Problem) -> None:
        model, graph, x = problem.model, problem.graph, problem.features
        adjacency = torch.zeros(graph.nodes, graph.nodes, dtype=torch.float64)
        entries = np.repeat(np.arange(graph.nodes), np.diff(graph.indptr)), graph.indices
        adjacency.numpy()[entries] = 1 if graph.weights is None else graph.weights
        self.forward = load_target(model.formula)(model, adjacency)
        self.rate, self.identity = problem.dropout, x is None
        self.features = sp.eye_array(graph.nodes, format="csr") if x is None else x.astype(float)
        self.labels, self.train_nodes = problem.labels.copy(), np.flatnonzero(problem.train_mask)
        self.decays, self.epoch = problem.decays(), 0
        # The samples are an input, like the initial weights.
        self.loader = None
        if isinstance(model, Sampled):
            self.loader = Loader(model, len(problem.weights), graph, problem.split, problem.seed)
        self.mask_rates = self._pass([w.astype(float) for w in problem.weights], None)[2].rates

    def _logits(self, run: Replay, weights: list[Tensor], nodes: Any = slice(None)) -> Tensor:
        x = self.features[nodes]
        return self.forward(run, x if sp.issparse(x) else torch.tensor(x), weights)

    def _pass(
        self, weights: list[np.ndarray], masks: Any, flipped: int = -1
    ) -> tuple[float, list[np.ndarray], Replay]:
        leaves = [torch.tensor(weight, requires_grad=True) for weight in weights]
        run, targets = Replay(self.rate, self.identity, masks, flipped=flipped), self.train_nodes
        if self.loader:  # a check has one batch an epoch
            ((inputs, blocks, targets),) = self.loader.batches(self.train_nodes, self.epoch)
            run.blocks = [torch.tensor(block.toarray()).double() for block in blocks]
            logits = self._logits(run, leaves, inputs)
        else:
            logits = self._logits(run, leaves)[targets]
        loss = (logits.logsumexp(1) - logits[np.arange(len(targets)), self.labels[targets]]).mean()
        return loss.item(), [g.numpy() for g in torch.autograd.grad(loss, leaves)], run

    def derivatives(self, weights: list[np.ndarray], masks: list[Any]) -> Derivatives:
        loss, gradients, run = self._pass(weights, masks)
        floor = CANCELLATION * max(abs(gradient).max() for gradient in gradients)
        slack = [np.full_like(gradient, floor) for gradient in gradients]
        for flipped in range(min(run.kinks, MOST_KINK_PASSES)):
            others = self._pass(weights, masks, flipped)[1]
            slack = [s + abs(a - b) for s, a, b in zip(slack, gradients, others, strict=True)]
        # Where attention or sums blow up, rounding to float32 alone moves the gradients.
        rng = np.random.default_rng(self.epoch)
        jittered = [w * (1 + JITTER * rng.standard_normal(w.shape)) for w in weights]
        others = self._pass(jittered, masks)[1]
        slack = [s + abs(a - b).max() for s, a, b in zip(slack, gradients, others, strict=True)]
        self.epoch += 1
        terms = zip(gradients, self.decays, weights, strict=True)
        return Derivatives(loss, [gradient + decay * w for gradient, decay, w in terms], slack)

    def logits(self, weights: list[np.ndarray]) -> np.ndarray:
        """Full-batch, for the sampled models too."""
        run = Replay(self.rate, self.identity)
        return self._logits(run, [torch.tensor(weight) for weight in weights]).numpy()
