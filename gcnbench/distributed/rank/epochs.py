"""The timed loop of a rank. An epoch starts on all at once, and ends when the last is done."""

import statistics
from collections.abc import Callable
from typing import Any

from gcnbench.case import TrainSpec
from gcnbench.distributed.rank.team import Team
from gcnbench.training.epochs import EpochTimer
from gcnbench.training.protocol import Engine, Lap
from gcnbench.training.series import Series


class RankTimer(EpochTimer):
    def __init__(
        self, team: Team, engine: Engine, train: TrainSpec, wait: Callable[[], None], **others: Any
    ) -> None:
        def wait_for_all() -> None:
            wait()
            team.barrier()

        super().__init__(engine, train, wait_for_all, **others)
        self.team = team
        self._sent, self._waited = Series(), Series()

    def _series(self) -> list[Series]:
        return [*super()._series(), self._sent, self._waited]

    def _step(self, lap: Lap) -> float:
        sent, waited = self.team.sent_bytes, self.team.waited_seconds
        loss = super()._step(lap)
        self._sent.append(self.team.sent_bytes - sent)
        self._waited.append(self.team.waited_seconds - waited)
        return loss

    def _out_of_time(self, elapsed: float) -> bool:
        own = super()._out_of_time(elapsed)
        return self.train.seconds is not None and any(self.team.collect(own))

    def fields(self) -> dict[str, Any]:
        fields, timed = super().fields(), slice(self.train.warmup, None)
        fields["exchanged_bytes"] = int(statistics.median_low(self._sent.values()[timed]))
        fields["wait_seconds"] = statistics.median(self._waited.values()[timed])
        return fields
