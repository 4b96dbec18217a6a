import threading

import pytest

from gcnbench.harness.worker import yardstick
from gcnbench.harness.worker.yardstick import time_yardstick


@pytest.mark.parametrize("threads", [1, 2, 3, 64])
def test_it_gives_a_time_and_leaves_no_thread(threads):
    before = threading.active_count()
    assert time_yardstick(threads) > 0
    assert threading.active_count() == before


def test_it_is_the_median_pass_after_the_warm_up(monkeypatch):
    passes = [100.0] * yardstick.WARM_UP + [2.0] * (yardstick.PASSES - 1) + [50.0]
    ends = (sum(passes[: done + 1]) for done in range(len(passes)))
    monkeypatch.setattr(yardstick.time, "perf_counter", lambda: next(ends))
    seconds = time_yardstick(2)
    monkeypatch.undo()
    assert seconds == 2


def test_without_memory_for_it_there_is_no_figure(monkeypatch):
    monkeypatch.setattr(yardstick, "BYTES", 2**62)
    assert time_yardstick(1) is None
