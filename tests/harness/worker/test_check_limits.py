"""The check keeps within the memory limit, and tells a model that diverges from a wrong engine."""

import tracemalloc

import pytest

from gcnbench.base.errors import Diverged, Incorrect
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.training.engine import no_lap
from tests.helpers import MIB, case_of, engine_class
from tests.models.reference.autograd_engine import AutogradEngine


def problem_of(overrides, *limit):
    return make_check_problem(case_of("graph.nodes=300", *overrides.split()), *limit)


@pytest.mark.parametrize(
    "overrides",
    [
        "graph.features=50000 model.hidden=256",
        "model.hidden=3000 model.layers=3",
        "graph.features=16 graph.classes=20000 model.dropout=0.5",
        "graph.features=128 model.hidden=256 model.layers=4 model.dropout=0.5",
    ],
)
def test_the_check_keeps_within_the_limit(overrides):
    engine, case = engine_class("scipy"), case_of("graph.nodes=300", *overrides.split())
    tracemalloc.start()
    try:
        check_engine(engine, make_check_problem(case, 64 * MIB))
        assert 8 * MIB < tracemalloc.get_traced_memory()[1] < 64 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("model", ["sage", "gat"])
def test_a_check_with_norms_keeps_within_the_limit_through_all_its_passes(model):
    class Wrong(AutogradEngine):
        def loss(self, logits):
            return 2 * super().loss(logits)

    options = "model.hidden=96 model.layers=6 model.norm=batch model.skip=true model.head=true"
    problem = problem_of(f"model={model} graph.features=32 {options}", 32 * MIB)
    Wrong(problem).step(no_lap)  # torch imports much on its first step
    tracemalloc.start()
    try:
        with pytest.raises(Incorrect):
            check_engine(Wrong, problem)
        assert 8 * MIB < tracemalloc.get_traced_memory()[1] < 32 * MIB
    finally:
        tracemalloc.stop()


def test_a_check_that_fits_has_the_models_own_widths():
    problem = problem_of("graph.features=1433 model.hidden=600", 1024 * MIB)
    assert [weight.shape for weight in problem.weights] == [(1433, 600), (600, 2)]


def test_a_huge_rate_does_not_excuse_a_wrong_engine():
    class WrongLater(engine_class("scipy")):
        def step(self, lap):
            return super().step(lap) * (1.01 if self.steps == 3 else 1)

    with pytest.raises(Incorrect, match="loss in step 3"):
        check_engine(WrongLater, problem_of("train.lr=100"))


def test_gradients_past_float32_have_diverged():
    with pytest.raises(Diverged):
        check_engine(engine_class("torch"), problem_of("train.lr=1e25"))
