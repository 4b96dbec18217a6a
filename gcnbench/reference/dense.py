"""The loss and gradients of any model, from its formula, in float64."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.models.sampled import Loader, Sampled
from gcnbench.reference.replay import MOST_KINK_PASSES, Replay, Statistics
from gcnbench.reference.sparse_gcn import Derivatives
from gcnbench.reference.tape import Value, gradients
from gcnbench.targets import load_target
from gcnbench.training.problem import Problem

JITTER = 2e-6  # several roundings of a float32
CANCELLATION = 1e-5  # of the largest gradient; a score's or λ's is a sum of terms that cancel
MOMENTUM = 0.1  # of batch norm's running statistics


class DenseReference:
    """It copies what it needs, since the engine may overwrite the problem's arrays."""

    def __init__(self, problem: Problem) -> None:
        model, graph, x = problem.model, problem.graph, problem.features
        adjacency = np.zeros((graph.nodes, graph.nodes))
        entries = np.repeat(np.arange(graph.nodes), np.diff(graph.indptr)), graph.indices
        adjacency[entries] = 1 if graph.weights is None else graph.weights
        self.forward, self.names = load_target(model.formula)(model, adjacency), problem.names
        self.rate, self.identity = problem.dropout, x is None
        self.features = sp.eye_array(graph.nodes, format="csr") if x is None else x.astype(float)
        self.labels, self.train_nodes = problem.labels.copy(), np.flatnonzero(problem.train_mask)
        self.decays, self.epoch = problem.decays(), 0
        # The samples are an input, like the initial weights.
        self.loader = None
        if isinstance(model, Sampled):
            layers = sum(name.startswith("weight_") for name in self.names)
            self.loader = Loader(model, layers, graph, problem.split, problem.seed)
        run = self._loss([Value(weight.astype(float)) for weight in problem.weights], None)[1]
        self.mask_rates = run.rates
        self.running: Statistics = dict.fromkeys(run.statistics, np.array([[0.0], [1.0]]))

    def _logits(self, run: Replay, weights: list[Value], nodes: Any = slice(None)) -> Value:
        return self.forward(run, self.features[nodes], dict(zip(self.names, weights, strict=True)))

    def _loss(self, weights: list[Value], masks: Any) -> tuple[Value, Replay]:
        run, targets = Replay(self.rate, self.identity, masks), self.train_nodes
        if self.loader:  # a check has one batch an epoch
            ((inputs, blocks, targets),) = self.loader.batches(self.train_nodes, self.epoch)
            run.blocks = [block.toarray().astype(float) for block in blocks]
            logits = self._logits(run, weights, inputs)
        else:
            logits = self._logits(run, weights)[targets]
        logits = logits - logits.data.max(1, keepdims=True)
        chosen = logits[np.arange(len(targets)), self.labels[targets]]
        return (logits.exp().sum(1).log() - chosen).mean(0), run

    def derivatives(self, weights: list[np.ndarray], masks: list[Any]) -> Derivatives:
        """Of the next step, which also moves the running statistics."""
        leaves = [Value(weight) for weight in weights]
        loss, run = self._loss(leaves, masks)
        found = gradients(loss, leaves)
        floor = CANCELLATION * max(abs(gradient).max() for gradient in found)
        slack = [np.full_like(gradient, floor) for gradient in found]
        for share in range(min(run.kinks, MOST_KINK_PASSES)):
            run.flipped = share
            others = gradients(loss, leaves)
            slack = [s + abs(a - b) for s, a, b in zip(slack, found, others, strict=True)]
        # Where attention or sums blow up, rounding to float32 alone moves the gradients.
        rng = np.random.default_rng(self.epoch)
        jittered = [Value(w * (1 + JITTER * rng.standard_normal(w.shape))) for w in weights]
        others = gradients(self._loss(jittered, masks)[0], jittered)
        slack = [s + abs(a - b).max() for s, a, b in zip(slack, found, others, strict=True)]
        self.epoch += 1
        for depth, batch in run.statistics.items():
            self.running[depth] = (1 - MOMENTUM) * self.running[depth] + MOMENTUM * batch
        terms = zip(found, self.decays, weights, strict=True)
        return Derivatives(float(loss.data), [g + decay * w for g, decay, w in terms], slack)

    def logits(self, weights: list[np.ndarray]) -> np.ndarray:
        """With the running statistics, and full-batch for the sampled models too."""
        run = Replay(self.rate, self.identity, running=self.running)
        return self._logits(run, [Value(weight) for weight in weights]).data
