"""Accuracy and early stopping over all ranks. Each gets the same sums, and so the same verdict."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from gcnbench.case import TrainSpec
from gcnbench.distributed.rank.team import Team
from gcnbench.training.judge import Judge
from gcnbench.training.protocol import Engine, Problem


class _AllNodes:
    """Stands in for one rank's held-out nodes, with means over those of every rank."""

    def __init__(self, team: Team, own: Any) -> None:
        self.team, self.own = team, own
        self.nodes = range(sum(team.collect(len(own.nodes))))

    def _total(self, mean: Any, logits: np.ndarray) -> float:
        count = len(self.own.nodes)
        return sum(self.team.collect(count * mean(logits) if count else 0.0))

    def accuracy(self, logits: np.ndarray) -> float | None:
        right = round(self._total(self.own.accuracy, logits))
        return right / len(self.nodes) if self.nodes else None

    def loss(self, logits: np.ndarray) -> float:
        return self._total(self.own.loss, logits) / len(self.nodes)


class RankJudge(Judge):
    validation: Any
    test: Any

    def __init__(self, team: Team, problem: Problem, train: TrainSpec) -> None:
        super().__init__(problem, train)
        self.team = team
        self.validation, self.test = _AllNodes(team, self.validation), _AllNodes(team, self.test)
        self.validates = any(team.collect(self.validates))

    def should_stop(self, engine: Engine) -> bool:
        def weights() -> list[np.ndarray]:
            """Only their squares' sum is used, so the norms of its parts stand for the first."""
            first, *later = engine.weights()
            return [np.array(self.team.collect(np.linalg.norm(first))), *later]

        whole: Any = SimpleNamespace(logits=engine.logits, weights=weights)
        return super().should_stop(whole)
