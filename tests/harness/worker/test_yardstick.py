import itertools
import threading

import pytest

from gcnbench.harness.worker import yardstick
from gcnbench.harness.worker.yardstick import time_yardsticks


@pytest.mark.parametrize("threads", [1, 2, 3, 64])
def test_it_gives_a_time_and_leaves_no_thread(threads):
    before = threading.active_count()
    assert [seconds > 0 for seconds in time_yardsticks(threads).values()] == [True, True]
    assert threading.active_count() == before


def test_it_is_the_median_pass_after_the_warm_up(monkeypatch):
    passes = [100.0] * yardstick.WARM_UP + [2.0] * (yardstick.PASSES - 1) + [50.0]
    ends = itertools.accumulate(2 * passes, initial=0)
    # A pass reads the clock at its start, after its work, and at its end.
    clock = (now for start, end in itertools.pairwise(ends) for now in (start, end - 0.5, end))
    monkeypatch.setattr(yardstick.time, "perf_counter", lambda: next(clock))
    found = time_yardsticks(1)
    monkeypatch.undo()
    assert found == {"yardstick_seconds": 2, "arithmetic_yardstick_seconds": 1.5}


def test_without_memory_for_it_there_is_no_figure(monkeypatch):
    monkeypatch.setattr(yardstick, "BYTES", 2**62)
    assert time_yardsticks(1) == {}
