"""The GCN in float64, straight from its formulas. It shares no arithmetic with any engine."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.models.reference.expected import Derivatives
from gcnbench.training.problem import Problem

KINK = 1e-5  # a ReLU input this small, against its typical size, may have either sign in float32


class Reference:
    def __init__(self, problem: Problem) -> None:
        graph = problem.graph
        identity = sp.eye_array(graph.nodes, format="csr")
        values = np.ones(len(graph.indices)) if graph.weights is None else graph.weights
        looped = sp.csr_array((values, graph.indices, graph.indptr), identity.shape) + identity
        scale = sp.diags_array(1 / np.sqrt(looped.sum(axis=1)))
        self.adjacency = scale @ looped @ scale
        features = problem.features
        self.features = identity if features is None else features.astype(np.float64)
        self.labels, self.train_mask = problem.labels.copy(), problem.train_mask.copy()
        self.rate, self.decays = problem.dropout, problem.decays()
        self.mask_rates = [self.rate] * len(problem.weights) if self.rate else []

    def _drop(self, x: Any, mask: np.ndarray | None) -> Any:
        if mask is None:
            return x
        if sp.issparse(x):
            return sp.csr_array((x.data * mask, x.indices, x.indptr), x.shape) / (1 - self.rate)
        return x * mask / (1 - self.rate)

    def _forward(self, weights: list[np.ndarray], masks: list[Any]) -> tuple[list[Any], list[Any]]:
        inputs: list[Any] = []
        outputs: list[Any] = []
        for weight, mask in zip(weights, masks, strict=True):
            inputs.append(self._drop(outputs[-1].clip(0) if outputs else self.features, mask))
            outputs.append(self.adjacency @ (inputs[-1] @ weight))
        return inputs, outputs

    def logits(self, weights: list[np.ndarray]) -> np.ndarray:
        return self._forward(weights, [None] * len(weights))[1][-1]

    def logit_deviations(self, weights: list[np.ndarray]) -> list[list[np.ndarray]]:
        return []

    def derivatives(self, weights: list[np.ndarray], masks: list[Any]) -> Derivatives:
        masks = masks or [None] * len(weights)
        inputs, outputs = self._forward(weights, masks)
        shifted = outputs[-1] - outputs[-1].max(axis=1, keepdims=True)
        log_probabilities = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        one_hot = self.labels[:, None] == np.arange(shifted.shape[1])
        share = self.train_mask[:, None] / self.train_mask.sum()
        result = Derivatives(-float((log_probabilities * one_hot * share).sum()), [], [])

        gradient = (np.exp(log_probabilities) - one_hot) * share
        slack = np.zeros_like(gradient)
        for depth in reversed(range(len(weights))):
            x, weight = inputs[depth], weights[depth]
            gradient, slack = self.adjacency.T @ gradient, self.adjacency.T @ slack
            result.gradients.insert(0, x.T @ gradient + self.decays[depth] * weight)
            result.slack.insert(0, abs(x).T @ slack)
            if depth:
                before = outputs[depth - 1]
                at_kink = (before != 0) & (abs(before) < KINK * abs(before).mean())
                gradient = self._drop(gradient @ weight.T, masks[depth])
                slack = self._drop(slack @ abs(weight).T, masks[depth])
                slack = slack * ((before > 0) | at_kink) + abs(gradient) * at_kink
                gradient = gradient * (before > 0)
        return result
