"""The clock takes in all of an epoch, and nothing else."""

import math

import numpy as np
import pytest

from gcnbench.base.errors import Diverged
from gcnbench.harness.worker.timer import HELD_BYTES, EpochTimer, SpooledSeries
from gcnbench.training.evaluation import Evaluator
from gcnbench.training.inputs import make_problem
from tests.helpers import case_of, dataset_of


class Device:
    """A fake clock, and an engine whose work counts only once it has been waited for."""

    now, queued, loss = 0.0, 0.0, 0.5

    def step(self, lap):
        for part, seconds in ("forward", 1), ("backward", 2):
            self.queued += seconds
            lap(part)
        self.queued += 4
        return self.loss

    def logits(self):
        self.now += 100
        return np.zeros((100, 4))

    def wait(self):
        self.now, self.queued = self.now + self.queued, 0


def run(*overrides):
    case, device = case_of("graph=blocks", "graph.nodes=100", *overrides), Device()
    evaluator = Evaluator(make_problem(case, dataset_of(case)), case.train)
    timer = EpochTimer(device, case.train, device.wait, lambda: device.now, evaluator)
    timer.warm_up()
    timer.run()
    return timer


def test_every_epoch_is_synchronised_and_neither_warm_up_nor_validation_is_timed():
    timer = run("train.epochs=5", "train.warmup=2", "train.validate=true")
    fields = timer.fields()
    assert fields["epoch_seconds"] == [7] * 5 and timer.total_seconds == 7 * 7
    assert len(timer.losses.values()) == len(timer.validation_accuracies.values()) == 7
    assert "forward_seconds" not in fields


@pytest.mark.parametrize(("budget", "epochs"), [(0.1, 3), (30, 5), (1e6, 100)])
def test_a_budget_stops_the_timing_after_at_least_three_epochs(budget, epochs):
    assert len(run(f"train.seconds={budget}").fields()["epoch_seconds"]) == epochs


def test_only_parts_that_run_on_their_own_are_timed():
    fields = run("train.parts=true").fields()
    assert (fields["forward_seconds"], fields["backward_seconds"]) == (1, 2)
    assert "step_seconds" not in fields


def test_the_loss_that_diverged_is_recorded():
    device = Device()
    timer = EpochTimer(device, case_of().train, device.wait)
    timer.warm_up()
    device.loss = math.inf
    with pytest.raises(Diverged):
        timer.run()
    assert timer.losses.values() == [0.5, 0.5, math.inf]


def test_a_series_gives_back_what_it_wrote_to_the_disk_in_order():
    series, values = SpooledSeries(), [k / 7 for k in range(3 * HELD_BYTES // 8 + 5)]
    for count, value in enumerate(values, 1):
        series.append(value)
        if count in (5, HELD_BYTES // 8 + 1):
            assert series.values() == values[:count]
    assert series.values() == values
