"""The reference's bias, norm, skip, head and input dropout agree with torch's, in float64."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from gcnbench.graphs.uniform import random_graph
from gcnbench.models.reference import reference_for
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.engines.variants import INPUTS, NAMES
from tests.helpers import case_of
from tests.models.reference.autograd_engine import AutogradEngine

OPTIONS = [
    "model.bias=true",
    "model.bias=true model.norm=batch model.input_dropout=false",
    "model.norm=layer model.skip=true model.head=true",
    "model.bias=true model.norm=batch model.skip=true model.head=true model.layers=1",
    "model.bias=true model.norm=layer model.skip=true model.layers=1",
]


class Float64Engine(AutogradEngine):
    dtype = torch.float64


def problem_of(*overrides):
    common = "graph.classes=3 graph.labels=random model.hidden=6 model.layers=3"
    case = case_of(*" ".join([common, "train.weight_decay=0.1", *overrides]).split())
    return make_problem(case, random_graph(20, 30, 0, case.graph.weighted))


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("model", ["gcn model.residual=true", "sage", "gat model.heads=2"])
def test_steps_and_evaluation_agree_with_torch(model, options):
    for inputs in INPUTS.values():
        problem = problem_of(f"model={model}", options, inputs)
        engine, reference = Float64Engine(problem), reference_for(problem)
        for _ in range(3):
            weights, loss = engine.weights(), engine.step(no_lap)
            assert len(engine.masks) == len(reference.mask_rates)
            found = reference.derivatives(weights, engine.masks)
            assert found.loss == pytest.approx(loss, rel=1e-10)
            terms = engine.named.values(), problem.decays(), weights, found.gradients
            for leaf, decay, weight, gradient in zip(*terms, strict=True):
                np.testing.assert_allclose(gradient, leaf.grad.numpy() + decay * weight, atol=1e-9)
            np.testing.assert_allclose(
                reference.logits(engine.weights()), engine.logits(), atol=1e-9
            )


@pytest.mark.parametrize("model", NAMES)
def test_every_models_gradients_are_the_slopes_of_its_loss(model):
    problem, rng = problem_of(f"model={model}", "graph.features=4"), np.random.default_rng(0)
    problem.weight_decay = 0.0
    weights = [weight + 0.1 * rng.standard_normal(weight.shape) for weight in problem.weights]
    for k, gradient in enumerate(reference_for(problem).derivatives(weights, []).gradients):
        step = 1e-6 * rng.standard_normal(gradient.shape)
        up, down = ([*weights[:k], weights[k] + s, *weights[k + 1 :]] for s in (step, -step))
        rise = [reference_for(problem).derivatives(moved, []).loss for moved in (up, down)]
        assert (rise[0] - rise[1]) / 2 == pytest.approx((gradient * step).sum(), 1e-4, 1e-13)


def test_the_check_loads_no_torch():
    code = (
        "import sys, gcnbench.harness.worker.check, gcnbench.models.reference.formulas;"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
