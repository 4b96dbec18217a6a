"""The float64 check, through the real ranks: they train a small problem as one engine."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gcnbench.distributed.rank.partition import even_rows, node_rows
from gcnbench.distributed.rank.team import Team
from gcnbench.graphs.graph import Graph
from gcnbench.training.protocol import Engine, Lap, Problem
from gcnbench.worker.check import check_engine

Build = Callable[[Problem], Engine]


def check_ranks(team: Team, build: Build, problem: Problem) -> None:
    """Each rank judges its own copy of the later weights, so copies that drift apart are found."""
    problem.require_gcn("distributed")
    check_engine(partial(_Joined, team=team, build=build), problem)


def part_of(whole: Problem, rank: int, size: int) -> Problem:
    graph, features, (first, *later) = whole.graph, whole.features, whole.weights
    rows = node_rows([graph.indptr], graph.nodes, len(graph.indices), rank, size)
    entries = slice(graph.indptr[rows.start], graph.indptr[rows.stop])
    own = rows if features is None else even_rows(len(first), rank, size)
    return replace(
        whole,
        graph=Graph(
            graph.indptr[rows.start : rows.stop + 1] - entries.start,
            graph.indices[entries],
            None if graph.weights is None else graph.weights[entries],
        ),
        features=None if features is None else features[rows],
        labels=whole.labels[rows],
        train_mask=whole.train_mask[rows],
        split=None if whole.split is None else whole.split[rows],
        weights=[first[own], *later],
    )


class _Joined:
    def __init__(self, problem: Problem, *, team: Team, build: Build) -> None:
        self.team, self.engine = team, build(part_of(problem, team.rank, team.size))

    def _stacked(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate(self.team.collect(rows))

    def step(self, lap: Lap) -> float:
        return self.engine.step(lap)

    def weights(self) -> list[np.ndarray]:
        first, *later = self.engine.weights()
        return [self._stacked(first), *later]

    def first_moments(self) -> list[np.ndarray]:
        first, *later = self.engine.first_moments()
        return [self._stacked(first), *later]

    def dropout_masks(self) -> list[np.ndarray]:
        return [self._stacked(mask) for mask in self.engine.dropout_masks()]

    def logits(self) -> np.ndarray:
        return self._stacked(self.engine.logits())
