"""The timed loop."""

import math
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gcnbench.case import TrainSpec
from gcnbench.errors import Diverged
from gcnbench.training.protocol import Engine, Lap, no_lap
from gcnbench.training.series import Series

MIN_EPOCHS = 3
PARTS = ("forward", "backward", "step")
# A thread that waited this share of the time for a core had company. One scheduling delay is
# not company, however short the run.
DISTURBED_SHARE, DISTURBED_SECONDS = 0.2, 0.002


class EpochTimer:
    def __init__(
        self,
        engine: Engine,
        train: TrainSpec,
        wait: Callable[[], None],
        clock: Callable[[], float] = time.perf_counter,
        should_stop: Callable[[Engine], bool] = lambda _: False,
    ) -> None:
        """`wait` returns once the device is idle. `should_stop` is asked after each epoch."""
        self.should_stop, self.stopped = should_stop, False
        self.total_seconds = 0.0  # of all epochs, the warm-up too
        self.engine, self.train, self.wait, self.clock = engine, train, wait, clock
        self.losses, self.seconds = Series(), Series()
        self._parts: dict[str, Series] = defaultdict(Series)
        self._disturbed: bool | None = None
        self._mark = 0.0

    def _lap(self, part: str) -> None:
        self.wait()
        now = self.clock()
        self._parts[part].append(now - self._mark)
        self._mark = now

    def _step(self, lap: Lap) -> float:
        return self.engine.step(lap)

    def _out_of_time(self, elapsed: float) -> bool:
        return elapsed >= (self.train.seconds or math.inf)

    def _series(self) -> list[Series]:
        return [self.losses, self.seconds, *self._parts.values()]

    def _epoch(self) -> float:
        for series in self._series():
            series.spill()
        lap = self._lap if self.train.parts else no_lap
        self.wait()
        start = self._mark = self.clock()
        loss = self._step(lap)
        self.wait()
        seconds = self.clock() - start
        self.losses.append(float(loss))
        if not math.isfinite(loss):
            raise Diverged(f"the loss of epoch {len(self.losses)} is {loss}")
        self.total_seconds += seconds
        self.stopped = self.should_stop(self.engine)
        return seconds

    def warm_up(self) -> None:
        for _ in range(self.train.warmup):
            self._epoch()
        self._parts.clear()

    def run(self) -> None:
        waits, start = _run_queue_waits(), self.clock()
        while len(self.seconds) < self.train.epochs:
            self.seconds.append(self._epoch())
            enough = len(self.seconds) >= MIN_EPOCHS
            if self.stopped or (enough and self._out_of_time(self.clock() - start)):
                break
        allowed = max(DISTURBED_SHARE * (self.clock() - start), DISTURBED_SECONDS)
        waited = [total - waits.get(thread, 0) for thread, total in _run_queue_waits().items()]
        self._disturbed = max(waited) > allowed if waited else None

    def fields(self) -> dict[str, Any]:
        """For the result. A long run's lists are large, so read the peak first."""
        seconds = self.seconds.values()
        parts = {part: times.values() for part, times in self._parts.items() if part in PARTS}
        return {
            "epoch_seconds": seconds,
            "epoch_median_seconds": statistics.median(seconds),
            "epoch_mean_seconds": statistics.fmean(seconds),
            "disturbed": self._disturbed,
            **{f"{part}_seconds": statistics.median(times) for part, times in parts.items()},
        }


def _run_queue_waits() -> dict[str, float]:
    """The seconds that each thread has spent ready but without a core. Empty outside Linux."""
    waits = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):
            waits[path.parent.name] = int(path.read_text().split()[1]) / 1e9
    return waits
