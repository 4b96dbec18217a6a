"""With norms, and in bfloat16, the check passes right engines and refuses wrong ones."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from gcnbench.base.errors import Incorrect
from gcnbench.harness.worker.check import check_engine, make_check_problem
from tests.helpers import case_of
from tests.models.reference.autograd_engine import AutogradEngine

OGB = (
    "graph.features=128 graph.classes=40 graph.train_share=0.5 model.hidden=256 model.layers=3 "
    "model.bias=true model.norm=batch model.input_dropout=false model.dropout=0.5"
)
NARROW = f"{OGB} graph.features=24 model.hidden=32 model.skip=true"
REAL = {
    "reddit": f"{OGB} graph.features=602 graph.normalise_features=true",
    "deep": f"{OGB} model.layers=6 graph.train_share=0.08 graph.normalise_features=true",
    "tuned": f"{OGB} model.layers=6 model.norm=layer model.skip=true model.head=true",
}
MODELS = ["model=gcn", "model=sage", "model=gat"]


def problem_of(*overrides, seed=0):
    last = {word.partition("=")[0]: word for word in " ".join(overrides).split()}
    return make_check_problem(replace(case_of(*last.values()), seed=seed))


def scaled_backwards(x, factor):
    return factor * x - (factor - 1) * x.detach()


class Autocast(AutogradEngine):
    def forward(self, training):
        with torch.autocast("cpu"):
            return super().forward(training)


class Rounding(AutogradEngine):
    """Like a kernel that stores activations and gradients in bfloat16, and sums in float32."""

    def stored(self, x):
        return x.bfloat16().float()  # autograd rounds the gradient on the same way

    def product(self, left, right):
        return self.stored(self.stored(left) @ self.stored(right))

    def normalise(self, depth, z):
        return self.stored(super().normalise(depth, self.stored(z)))


RIGHT = [(AutogradEngine, "float32"), (Autocast, "bfloat16"), (Rounding, "bfloat16")]


class BiasedRunningVariance:
    def normalise(self, depth, z):
        out = super().normalise(depth, z)
        if self.training:
            self.norms[depth].running_var.data -= 0.1 * z.detach().var(0) / len(z)
        return out


class WrongMomentum:
    def make_norm(self, width):
        return nn.BatchNorm1d(width, momentum=0.01)


class WrongEpsilon:
    def make_norm(self, width):
        return nn.BatchNorm1d(width, eps=1e-3)


class BatchStatisticsInEvaluation:
    def make_norm(self, width):
        return nn.BatchNorm1d(width, track_running_stats=False)


class StatisticsMovedTwice:
    def normalise(self, depth, z):
        super().normalise(depth, z)
        return super().normalise(depth, z)


class NoGradientThroughStatistics:
    def normalise(self, depth, z):
        weight, bias = (self.named[f"norm_{part}_{depth}"] for part in ("weight", "bias"))
        variance, mean = torch.var_mean(z.detach(), 0, correction=0)
        return (z - mean) / (variance + 1e-5).sqrt() * weight + bias


class NoGradientThroughSkip:
    def skip(self, h, weight):
        return super().skip(h.detach(), weight)


class DropsFeatures:
    def features(self):
        return self.dropout(super().features())


class HidesDroppedFeatures:
    def features(self):
        x, self.masks = self.dropout(super().features()), []
        return x


class DoubledLoss:
    def loss(self, logits):
        return 2 * super().loss(logits)


class GradientsTooLarge:
    factor = 1.2

    def loss(self, logits):
        return scaled_backwards(super().loss(logits), self.factor)


class GradientsSlightlyTooLarge(GradientsTooLarge):
    factor = 1.002


class NoDropoutGainBackwards:
    def dropout(self, x):
        return scaled_backwards(super().dropout(x), 1 - self.rate)


GROSS = [
    (WrongMomentum, "logits"),
    (BatchStatisticsInEvaluation, "logits"),
    (StatisticsMovedTwice, "logits"),
    (NoGradientThroughStatistics, "gradient of weight"),
    (NoGradientThroughSkip, "gradient of weight"),
    (DropsFeatures, "dropout masks"),
    (HidesDroppedFeatures, "in step 1"),
    (DoubledLoss, "loss in step 1"),
    (GradientsTooLarge, "gradient of weight"),
    (NoDropoutGainBackwards, "gradient of weight"),
]
FINE = [
    (BiasedRunningVariance, "logits"),
    (WrongEpsilon, "in step 1"),
    (GradientsSlightlyTooLarge, "gradient of weight"),
]


@pytest.mark.parametrize(("fault", "message"), GROSS + FINE)
def test_float32_refuses(fault, message):
    with pytest.raises(Incorrect, match=message):
        check_engine(type("Faulty", (fault, AutogradEngine), {}), problem_of(NARROW))


@pytest.mark.parametrize(("fault", "message"), GROSS)
def test_bfloat16_refuses(fault, message):
    with pytest.raises(Incorrect, match=message):
        check_engine(
            type("Faulty", (fault, Rounding), {}), problem_of(NARROW, "precision=bfloat16")
        )


def test_bfloat16_does_not_pass_for_float32():
    with pytest.raises(Incorrect, match="in step 1"):
        check_engine(Rounding, problem_of(NARROW))


@pytest.mark.parametrize(("engine", "precision"), RIGHT)
@pytest.mark.parametrize("model", MODELS)
def test_a_right_engine_passes(model, engine, precision):
    check_engine(engine, problem_of(model, NARROW, f"precision={precision}"))


def test_a_bias_before_batch_norm_may_follow_its_rounding():
    problem, engines = problem_of(REAL["reddit"]), []
    check_engine(lambda own: engines.append(AutogradEngine(own)) or engines[0], problem)
    assert engines[0].named["bias_0"].abs().max() > problem.lr / 10


@pytest.mark.slow
@pytest.mark.parametrize("fault", [NoGradientThroughSkip, GradientsTooLarge])
def test_bfloat16_refuses_at_a_real_size(fault):
    problem = problem_of(REAL["tuned"], "precision=bfloat16")
    with pytest.raises(Incorrect, match="gradient of weight"):
        check_engine(type("Faulty", (fault, Rounding), {}), problem)


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "precision"), RIGHT)
@pytest.mark.parametrize("model", MODELS)
def test_real_sizes_raise_no_false_alarm(model, engine, precision):
    for seed, size in enumerate(REAL.values()):
        check_engine(engine, problem_of(model, size, f"precision={precision}", seed=seed))
