import pytest

from gcnbench.case import TrainSpec
from gcnbench.worker.timer import EpochTimer


class Device:
    """A fake clock, and an engine whose work counts only once it has been waited for."""

    now = queued = 0.0

    def step(self, lap):
        for part, seconds in ("forward", 1), ("backward", 2):
            self.queued += seconds
            lap(part)
        self.queued += 4
        return 0.5

    def wait(self):
        self.now, self.queued = self.now + self.queued, 0


def run(**train):
    device = Device()
    timer = EpochTimer(device, TrainSpec(**train), device.wait, lambda: device.now)
    timer.warm_up()
    timer.run()
    return timer.fields(), timer.losses.values()


def test_every_epoch_is_synchronised_and_warm_up_is_not_timed():
    fields, losses = run(epochs=5, warmup=2)
    assert fields["epoch_seconds"] == [7] * 5 and len(losses) == 7
    assert "forward_seconds" not in fields


@pytest.mark.parametrize(("budget", "epochs"), [(0.1, 3), (30, 5), (1e6, 100)])
def test_a_budget_stops_the_timing_after_at_least_three_epochs(budget, epochs):
    assert len(run(seconds=budget)[0]["epoch_seconds"]) == epochs


def test_only_parts_that_run_on_their_own_are_timed():
    fields, _ = run(parts=True)
    assert (fields["forward_seconds"], fields["backward_seconds"]) == (1, 2)
    assert "step_seconds" not in fields
