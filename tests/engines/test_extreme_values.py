"""The engines with an Adam and a softmax of their own follow torch at the ends of float32."""

import numpy as np
import pytest

from gcnbench.graphs.uniform import random_graph
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.helpers import case_of, engine_class

pytestmark = [
    pytest.mark.parametrize("name", ["fused", "scipy"]),
    pytest.mark.filterwarnings("ignore:overflow encountered:RuntimeWarning"),
]


def make(*overrides):
    return make_problem(case_of(*overrides), random_graph(300, 600, 0))


def assert_follows_torch(name, problem):
    ours, theirs = engine_class(name)(problem()), engine_class("torch")(problem())
    losses, expected = ([engine.step(no_lap) for _ in range(5)] for engine in (ours, theirs))
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(losses, expected, rtol=1e-3)
    for found, wanted in zip(ours.weights(), theirs.weights(), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


# Gradients that vanish, whose squares vanish, whose squares overflow unless they are scaled first,
# and whose squares overflow anyway.
@pytest.mark.parametrize("size", [1e-40, 1e-20, 1e20, 1e21, 1e30])
@pytest.mark.parametrize("density", [1.0, 0.05], ids=["dense", "sparse"])
def test_extreme_features(name, density, size):
    def problem():
        made = make("graph.features=90", f"graph.feature_density={density}", "graph.labels=random")
        made.features *= np.float32(size)
        return made

    assert_follows_torch(name, problem)


@pytest.mark.parametrize("decay", [1e21, 1e30])
def test_huge_gradients_on_identity_features(name, decay):
    assert_follows_torch(name, lambda: make(f"train.weight_decay={decay}"))


def test_a_saturated_softmax_that_is_right_has_no_gradient(name):
    problem = make("graph.features=90")
    problem.labels[:] = 0
    problem.features[:] = 1e30
    problem.weights[0][:] = 0.01
    problem.weights[1][:] = 0
    problem.weights[1][:, 0] = 1
    engine = engine_class(name)(problem)
    assert engine.step(no_lap) == 0
    assert not any(mean.any() for mean in engine.first_moments())
