"""A rank's rows of the adjacency, cut into a block for each rank's columns.

A product takes one block at a time, so a rank holds the rows of only one other rank (sequential
aggregation: Mostafa 2022, arXiv:2111.06483).
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.graphs.graph import Graph, csr


class Block(NamedTuple):
    """The graph is symmetric, so one rank's `rows` of a block are the other's columns of it."""

    rows: Tensor  # the own nodes that have a neighbour on the other rank
    matrix: Tensor  # CSR


def cut(group: TorchProcessGroup, graph: Graph) -> Iterator[tuple[np.ndarray, sp.csr_array]]:
    """For each rank, a block's rows and its matrix, whose values are places among the graph's.

    Only the rank's own block keeps its empty rows and columns. With them, the row offsets of all
    blocks would be as many as the whole graph's.
    """
    for owner, (first, stop) in enumerate(pairwise(group.offsets(graph.nodes))):
        places = np.flatnonzero((graph.indices >= first) & (graph.indices < stop))
        indptr, columns = np.searchsorted(places, graph.indptr), graph.indices[places] - first
        rows, present = np.arange(graph.nodes), np.full(stop - first, owner == group.rank)
        if owner != group.rank:
            rows = np.flatnonzero(np.diff(indptr))
            present[columns] = True
            indptr = np.append(indptr[rows], len(places))
            columns = (present.cumsum(dtype=np.int32) - 1)[columns]
        yield rows.astype(np.int32), csr(places, columns, indptr, int(present.sum()))


class Blocks(list[Block]):
    """By rank. In a round, all ranks call a method with their `target` and `source` of it."""

    def __init__(self, group: TorchProcessGroup) -> None:
        self.group = group

    def fetch(self, x: Tensor, target: int, source: int, scale: Tensor | None = None) -> Tensor:
        """The rows of `scale * x` that the columns of the source's block stand for."""
        if source == self.group.rank:
            return x if scale is None else x * scale
        rows = self[target].rows
        outgoing = x.index_select(0, rows)
        if scale is not None:
            outgoing.mul_(scale.index_select(0, rows))
        incoming = x.new_empty(self[source].matrix.shape[1], *x.shape[1:])
        self.group.send_recv(outgoing, target, incoming, source)
        return incoming

    def give_back(self, totals: Tensor, terms: Tensor, target: int, source: int) -> None:
        """The transpose of `fetch`: the source adds `terms` to the rows of its `totals`."""
        rows, incoming = self[target].rows, terms
        if source != self.group.rank:
            incoming = terms.new_empty(len(rows), *terms.shape[1:])
            self.group.send_recv(terms, source, incoming, target)
        totals.index_add_(0, rows, incoming)
