"""The clock around each epoch, and the record of what the epochs did."""

import statistics
import tempfile
import time
import weakref
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from gcnbench.training.engine import Engine, no_lap
from gcnbench.training.evaluation import Evaluator
from gcnbench.training.group import SINGLE_PROCESS, ProcessGroup
from gcnbench.training.loop import Epoch, train
from gcnbench.training.settings import TrainSpec

PARTS = ("forward", "backward", "step")
# A thread that waited this share of the time for a core had company. One scheduling delay is
# not company, however short the run.
DISTURBED_SHARE, DISTURBED_SECONDS = 0.2, 0.002
HELD_BYTES = 8 * 1024  # a run of up to 1,024 epochs never touches the disk


class SpooledSeries:
    """A number for each epoch, kept out of the memory that is being measured."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(HELD_BYTES, buffering=HELD_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, value: float) -> None:
        """It may write to the disk, so call it while no clock runs."""
        self._file.write(array("d", [value]))

    def values(self) -> list[float]:
        self._file.seek(0)
        return array("d", self._file.read()).tolist()


class EpochTimer:
    """Runs the training loop. An epoch starts on all ranks at once, and ends with the last."""

    def __init__(
        self,
        engine: Engine,
        spec: TrainSpec,
        wait: Callable[[], None],
        clock: Callable[[], float] = time.perf_counter,
        evaluator: Evaluator | None = None,
        group: ProcessGroup = SINGLE_PROCESS,
        on_best: Callable[[], None] | None = None,
    ) -> None:
        """`wait` returns once the device is idle. `on_best` is called after each epoch that early
        stopping would report, and does not use up `train.seconds`."""

        def wait_for_all() -> None:
            wait()
            group.barrier()

        self.losses, self.validation_accuracies = SpooledSeries(), SpooledSeries()
        self.total_seconds = 0.0  # of all epochs, the warm-up too
        self._spec, self._clock, self._group = spec, clock, group
        self._wait = wait if group.size == 1 else wait_for_all
        self._evaluator, self._on_best, self._aside = evaluator, on_best, 0.0
        self._epochs = train(
            engine, spec, evaluator, group, self._step, lambda: clock() - self._aside
        )
        self._timed: dict[str, SpooledSeries] = defaultdict(SpooledSeries)
        self._disturbed: bool | None = None

    def _step(self, engine: Engine) -> float:
        laps: list[tuple[str, float]] = []
        group, wait, clock = self._group, self._wait, self._clock

        def timed_lap(part: str) -> None:
            wait()
            laps.append((part, clock()))

        lap = timed_lap if self._spec.parts else no_lap
        wait()
        sent, waited = group.sent_bytes, group.waited_seconds
        start = clock()
        loss = engine.step(lap)
        waited = group.waited_seconds - waited  # in exchanges, and not for the last rank to finish
        wait()
        seconds = clock() - start

        self.losses.append(float(loss))
        self.total_seconds += seconds
        self._timed["seconds"].append(seconds)
        self._timed["sent"].append(group.sent_bytes - sent)
        self._timed["waited"].append(waited)
        for part, end in laps:
            if part in PARTS:
                self._timed[part].append(end - start)
            start = end
        return loss

    def _run(self, epochs: Iterable[Epoch]) -> None:
        for epoch in epochs:
            if epoch.validation_accuracy is not None:
                self.validation_accuracies.append(epoch.validation_accuracy)
            if self._on_best and self._evaluator and self._evaluator.stopping.keeps_epoch:
                start = self._clock()
                self._on_best()
                self._aside += self._clock() - start

    def warm_up(self) -> None:
        self._run(islice(self._epochs, self._spec.warmup))
        self._timed.clear()

    def run(self) -> None:
        """Call `warm_up` first."""
        waits, start = _run_queue_waits(), self._clock()
        self._run(self._epochs)
        allowed = max(DISTURBED_SHARE * (self._clock() - start), DISTURBED_SECONDS)
        waited = [total - waits.get(thread, 0) for thread, total in _run_queue_waits().items()]
        self._disturbed = max(waited) > allowed if waited else None

    def fields(self) -> dict[str, Any]:
        """For the result. A long run's lists are large, so read the peak first."""
        seconds = self._timed["seconds"].values()
        parts = {part: self._timed[part].values() for part in PARTS if part in self._timed}
        return {
            "epoch_seconds": seconds,
            "epoch_median_seconds": statistics.median(seconds),
            "epoch_mean_seconds": statistics.fmean(seconds),
            "disturbed": self._disturbed,
            **{f"{part}_seconds": statistics.median(times) for part, times in parts.items()},
        }

    def traffic(self) -> dict[str, Any]:
        """What a rank sends and waits in an epoch."""
        return {
            "exchanged_bytes": int(statistics.median_low(self._timed["sent"].values())),
            "wait_seconds": statistics.median(self._timed["waited"].values()),
        }


def _run_queue_waits() -> dict[str, float]:
    """The seconds that each thread has spent ready but without a core. Empty outside Linux."""
    waits = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):
            waits[path.parent.name] = int(path.read_text().split()[1]) / 1e9
    return waits
