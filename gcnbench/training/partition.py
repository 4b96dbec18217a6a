"""Which rows a rank owns. Ranks own runs of consecutive rows, and a run may be empty."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gcnbench.graphs.graph import Graph
from gcnbench.training.group import ProcessGroup
from gcnbench.training.problem import Problem

ROW_COST = 16  # a node's dense work, in gathered neighbours


def node_rows(indptr: Iterable[np.ndarray], nodes: int, entries: int, group: ProcessGroup) -> slice:
    """An equal part of the work. The row offsets come in pieces, so that none holds them all."""
    work = ROW_COST * nodes + entries
    goals = [-(-work * k // group.size) for k in (group.rank, group.rank + 1)]
    found, row = np.zeros(2, np.int64), 0
    for piece in indptr:
        found += np.searchsorted(piece + ROW_COST * np.arange(row, row + len(piece)), goals)
        row += len(piece)
    return slice(*found.tolist())


def has_node_rows(name: str, features: Any) -> bool:
    """Whether a weight multiplies identity features. A node's row of it goes with the node."""
    return features is None and name in ("weight_0", "skip_0")


def divided_weights(problem: Problem) -> list[bool]:
    """For each weight, whether a rank has only its own rows. Of the others it has a copy."""
    return [has_node_rows(name, problem.features) for name in problem.names]


def part_of(whole: Problem, group: ProcessGroup) -> Problem:
    """This rank's rows of a problem that is small enough for every rank to hold."""
    if group.size == 1:
        return whole
    graph, features = whole.graph, whole.features
    rows = node_rows([graph.indptr], graph.nodes, len(graph.indices), group)
    entries = slice(graph.indptr[rows.start], graph.indptr[rows.stop])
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
        weights=[
            weight[rows] if divided else weight
            for weight, divided in zip(whole.weights, divided_weights(whole), strict=True)
        ],
    )
