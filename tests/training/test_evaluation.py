"""Early stopping and accuracy, on an engine whose logits follow a script."""

import numpy as np
import pytest

from gcnbench.engines.torch_plain import TorchEngine
from gcnbench.graphs.communities import planted_communities
from gcnbench.graphs.dataset import TEST, TRAIN, VALIDATION
from gcnbench.training.engine import no_lap
from gcnbench.training.evaluation import Evaluator
from gcnbench.training.inputs import make_problem
from gcnbench.worker.timer import EpochTimer
from tests.helpers import make_case

BLOCKS = {"classes": 4, "train_share": 0.2}


class Scripted:
    """Its validation loss falls as the margin grows. The test nodes are right in epoch 3 alone."""

    now, epoch = 0.0, 0

    def __init__(self, problem, margins):
        self.right, self.test, self.margins = (
            np.eye(4)[problem.labels],
            problem.split == TEST,
            margins,
        )

    def step(self, lap):
        self.now, self.epoch = self.now + 1, self.epoch + 1
        return 0.5

    def weights(self):
        return [np.ones(1), np.ones(1)]

    def logits(self):
        self.now += 100
        logits = self.right * self.margins[self.epoch - 1]
        logits[self.test] *= 1 if self.epoch == 3 else -1
        return logits


@pytest.mark.parametrize(
    ("stop", "margins", "epochs", "accuracy"),
    [
        ("patience", [1, 2, 3, 2.9, 2.9, 9, 9], 5, 1),
        ("window", [1, 2, 3, 2.9, 2.96, 2.8, 9], 6, 0),
        ("window", [3, 2, 1, 0.5, 9, 9, 9], 4, 0),
        (None, [3, 2, 1, 1, 1, 1, 1], 7, 0),
    ],
)
def test_stopping_rules_and_untimed_validation(stop, margins, epochs, accuracy):
    train = {"stop": stop, "patience": 2, "validate": True, "warmup": 0, "epochs": 7}
    case = make_case(BLOCKS, train=train)
    problem = make_problem(case, planted_communities(100, 200, 0))
    evaluator, engine = Evaluator(problem, case.train), Scripted(problem, margins)
    timer = EpochTimer(engine, case.train, lambda: None, lambda: engine.now, evaluator)
    timer.run()
    assert timer.fields()["epoch_seconds"] == [1] * epochs
    assert timer.validation_accuracies.values() == [1] * epochs
    assert evaluator.test_accuracy(engine) == accuracy


def trained(case, dataset, epochs=3):
    problem = make_problem(case, dataset)
    evaluator, engine = Evaluator(problem, case.train), TorchEngine(problem)
    return [engine.step(no_lap) for _ in range(epochs)], evaluator.test_accuracy(engine)


def test_held_out_labels_play_no_part_in_training():
    case, changed = make_case(BLOCKS), planted_communities(300, 900, 0)
    changed.labels[make_problem(case, planted_communities(300, 900, 0)).split != TRAIN] = 0
    assert trained(case, changed)[0] == trained(case, planted_communities(300, 900, 0))[0]


@pytest.mark.parametrize("target", ["sage_sampled:SampledSage", "fastgcn:FastGCN"])
def test_an_inductive_model_classifies_nodes_that_it_never_saw(target):
    def case(inductive):
        options = {"inductive": inductive, "batch_size": 128}
        model = {"target": f"gcnbench.models.{target}", "options": options}
        return make_case({**BLOCKS, "train_share": 0.5}, model)

    def dataset(scrambled):
        made = planted_communities(2000, 10_000, 0)
        if scrambled:
            made.features[
                np.isin(make_problem(case(True), dataset(False)).split, (VALIDATION, TEST))
            ] = 7
        return made

    losses, accuracy = trained(case(True), dataset(False), 5)
    assert accuracy > 0.75
    assert trained(case(True), dataset(True), 5)[0] == losses
    assert trained(case(False), dataset(True))[0] != trained(case(False), dataset(False))[0]
