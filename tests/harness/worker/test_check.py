"""The check must catch wrong engines, and the reference must itself be right."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from gcnbench.base.errors import Incorrect
from gcnbench.engines.scipy_manual import ScipyEngine
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.models.reference import reference_for
from gcnbench.training.inputs import make_problem
from tests.helpers import case_of


class DoubledGradient(ScipyEngine):
    def _update(self, gradients):
        super()._update([2 * gradients[0], gradients[1]])


class MissingDegreeFactor(ScipyEngine):
    def __init__(self, problem):
        super().__init__(problem)
        self.adjacency = self.adjacency @ sp.diags_array(1 / problem.graph.degree_scale())


class MissingDegreeFactorBackwards(ScipyEngine):
    def __init__(self, problem):
        super().__init__(problem)
        self.scale = problem.graph.degree_scale()[:, None]

    def _update(self, gradients):
        super()._update([gradients[0] / self.scale, gradients[1]])


class SkipsOneRow(ScipyEngine):
    def _update(self, gradients):
        row = self.parameters[0][-1].copy()
        super()._update(gradients)
        self.parameters[0][-1] = row


class WrongRate(ScipyEngine):
    def _update(self, gradients):
        self.lr = 0.0101
        super()._update(gradients)


class NotANumber(ScipyEngine):
    def step(self, lap):
        return super().step(lap) * float("nan")


class IgnoresLabels(ScipyEngine):
    def __init__(self, problem):
        super().__init__(problem)
        self.labels[:] = 0


class FrozenMask(ScipyEngine):
    def step(self, lap):
        self.rng = np.random.default_rng(0)
        return super().step(lap)


class NoDropout(ScipyEngine):
    def _dropout(self, x):
        self.rate = 1e-9
        return super()._dropout(x)


@pytest.mark.parametrize(
    ("engine", "dropout", "message"),
    [
        (DoubledGradient, 0, "gradient of weight 1 in step 1"),
        (MissingDegreeFactor, 0, "in step 1"),
        (MissingDegreeFactorBackwards, 0, "gradient of weight 1 in step 1"),
        (SkipsOneRow, 0, "updated weights of weight 1"),
        (WrongRate, 0, "updated weights"),
        (NotANumber, 0, "loss in step 1: nan"),
        (IgnoresLabels, 0, "in step 1"),
        (FrozenMask, 0.5, "same mask in every epoch"),
        (NoDropout, 0.5, "keeps 100.0%"),
    ],
)
def test_catches(engine, dropout, message):
    with pytest.raises(Incorrect, match=message):
        check_engine(engine, make_check_problem(case_of(f"model.dropout={dropout}")))


@pytest.mark.parametrize("seed", [1, 8])
def test_relu_kinks_raise_no_false_alarm(seed):
    """With these seeds, a ReLU's input has one sign in float32 and the other in float64."""
    case = case_of("graph.features=64", "model.hidden=384", "model.layers=3")
    check_engine(ScipyEngine, make_check_problem(replace(case, seed=seed)))


def test_gradients_that_underflow_raise_no_false_alarm():
    check_engine(ScipyEngine, make_check_problem(case_of("model.hidden=16", "model.layers=300")))


def test_reference_agrees_with_dense_autograd():
    graph = "graph.features=5", "graph.classes=3", "graph.labels=random", "graph.train_share=0.5"
    case = case_of(*graph, "model.layers=3", "model.dropout=0.25", "train.weight_decay=0.1")
    problem = make_problem(case, random_graph(20, 40, 0, weighted=True))
    weights = [weight.astype(float) for weight in problem.weights]
    masks = [np.random.default_rng(0).random((20, len(w))) > 0.25 for w in weights]
    found = reference_for(problem).derivatives(weights, masks)

    looped = torch.tensor(problem.graph.adjacency().toarray()).double() + torch.eye(20)
    adjacency = looped / torch.outer(looped.sum(0), looped.sum(0)).sqrt()
    leaves = [torch.tensor(weight, requires_grad=True) for weight in weights]
    x = torch.tensor(problem.features).double()
    for depth, (weight, mask) in enumerate(zip(leaves, masks, strict=True)):
        x = adjacency @ ((x.relu() if depth else x) * torch.tensor(mask) / 0.75) @ weight
    labels = torch.tensor(problem.labels).long()
    loss = torch.nn.functional.cross_entropy(x[problem.train_mask], labels[problem.train_mask])
    (loss + 0.05 * sum(weight.square().sum() for weight in leaves)).backward()
    assert found.loss == pytest.approx(loss.item(), rel=1e-12)
    for gradient, leaf in zip(found.gradients, leaves, strict=True):
        np.testing.assert_allclose(gradient, leaf.grad, atol=1e-12)
