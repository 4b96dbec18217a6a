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


def first_weight_rows(features: Any, own_nodes: slice, group: ProcessGroup) -> slice:
    """With identity features a node's row goes with the node. Later weights are not divided."""
    if group.size == 1:
        return slice(None)
    if features is None:
        return own_nodes
    width = features.shape[1]
    return slice(width * group.rank // group.size, width * (group.rank + 1) // group.size)


def part_of(whole: Problem, group: ProcessGroup) -> Problem:
    """This rank's rows of a problem that is small enough for every rank to hold."""
    if group.size == 1:
        return whole
    graph, features, (first, *later) = whole.graph, whole.features, whole.weights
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
        weights=[first[first_weight_rows(features, rows, group)], *later],
    )
