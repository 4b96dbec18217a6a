"""The loop as a library: in the caller's process, on settings that name no engine or limit."""

import math
import subprocess
import sys
from types import SimpleNamespace

import pytest

from gcnbench.base.errors import Diverged
from gcnbench.training.evaluation import Evaluator
from gcnbench.training.inputs import make_problem
from gcnbench.training.loop import train
from tests.helpers import case_of, dataset_of, engine_class


def test_a_data_set_is_learnt_from_settings_alone():
    case = case_of("graph=blocks", "graph.nodes=300", "train.epochs=30", "train.validate=true")
    names = "graph", "model", "train", "seed", "device", "threads", "precision", "inference"
    settings = SimpleNamespace(**{name: getattr(case, name) for name in names})
    problem = make_problem(settings, dataset_of(case))
    evaluator, engine = Evaluator(problem, settings.train), engine_class("scipy")(problem)
    first, *_, last = epochs = list(train(engine, settings.train, evaluator))
    assert len(epochs) == 2 + 30 and last.loss < first.loss / 2
    assert last.validation_accuracy > first.validation_accuracy + 0.2
    assert evaluator.test_accuracy(engine) > 0.5  # of four classes


def test_a_loss_that_is_not_finite_ends_the_loop_and_names_its_epoch():
    losses = iter([3, 2, 1, math.inf, 0])
    engine = SimpleNamespace(step=lambda lap: next(losses))
    with pytest.raises(Diverged, match="the loss of epoch 4 is inf"):
        list(train(engine, case_of().train))


def test_training_loads_neither_torch_nor_the_harness():
    script = "import sys, gcnbench.training.loop, gcnbench.training.inputs; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    harness = "harness.runner", "harness.worker", "harness.config", "results", "engines"
    assert not {"torch", "numba", "hydra", *(f"gcnbench.{name}" for name in harness)} & {*loaded}
