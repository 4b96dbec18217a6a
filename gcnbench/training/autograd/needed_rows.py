"""Training on just the rows that reach the loss.

An array with fewer rows than the graph has nodes holds the nodes nearest to the training nodes, in
that order, so a layer's outputs belong to its first inputs. An array with all rows keeps the
problem's order, so evaluation and the layers that save nothing use the graph as it is.
"""

import statistics
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.reach import Reach, reach_of
from gcnbench.models.modules.network import Network
from gcnbench.models.torch_parts.attention import CsrEdges
from gcnbench.models.torch_parts.sparse import (
    Aggregated,
    Hops,
    IdentityMatrix,
    Matrix,
    Rows,
    at_rows,
)
from gcnbench.training.autograd.backend import Backend, Narrowed

WORTH_A_COPY = 0.5  # of the rows; picking more after a batch norm costs as much as it saves


def narrowed(
    backend: Backend, network: Network, x: Matrix, adjacency: Any, train_nodes: Tensor
) -> Narrowed | None:
    """Also prepares the network for it. None, and nothing changed, if no row can be left out."""
    whole = adjacency.pattern if isinstance(adjacency, CsrEdges) else adjacency.csr
    nodes, first = whole.shape[0], network.whole_layers
    hops = [layer.hops for layer in network.layers[first:]]
    if not first and isinstance(x, Aggregated):
        hops[0] = 0
    training, distance = np.zeros(nodes, bool), sum(hops)
    training[train_nodes.numpy(force=True)] = True
    graph = Graph(whole.crow_indices().numpy(force=True), whole.col_indices().numpy(force=True))
    reach = reach_of(graph, training, distance + 1)
    counts = [*reach.counts, *[nodes] * (distance + 1 - len(reach.counts))]  # by distance
    if first and counts[-1] > WORTH_A_COPY * nodes:
        counts[-1] = nodes
    if not first and distance and isinstance(x, IdentityMatrix):  # the weight is read in place
        counts[-1] = nodes
    if counts[0] == nodes:
        return None

    parts = _Parts(backend, adjacency, whole, reach)
    blocks, shares = [adjacency] * first, [1.0] * first
    inputs, values = parts.rows(counts[-1]), None
    if first:
        network.cut = first - 1, inputs
    elif inputs is not None:
        x, values = parts.features(x, inputs)
    for depth, own in enumerate(hops, first):
        columns, rows = counts[distance], counts[distance - own]
        steps = [parts.block(*counts[distance - k - 1 : distance - k + 1]) for k in range(own)]
        blocks.append(steps[0] if own == 1 else Hops(steps, parts.rows(rows)))
        shares.append(rows / nodes)
        if own == 1 and rows < columns and (depth or isinstance(x, Tensor)):
            network.reorder(depth, rows, columns, int(parts.degrees[:rows].sum()))
        if backend.checking:
            read, edges = parts.rows(columns), parts.edges(rows, columns)
            network.layers[depth].name_rows(read if depth else values, read, edges)
        distance -= own
    if network.head is not None:
        network.head.dropout.rows = parts.rows(counts[0])
    network.narrow(adjacency, parts.order)
    return Narrowed(x, blocks, statistics.fmean(shares[: network.convolutions]))


class _Parts:
    """Of the adjacency and the features, for the nearest nodes."""

    def __init__(self, backend: Backend, adjacency: Any, whole: Tensor, reach: Reach) -> None:
        self.backend, self.adjacency, self.matrix = backend, adjacency, _on_host(whole)
        self.nodes, self.nearest = whole.shape[0], reach.order()[: reach.counts[-1]]
        self.order = backend.tensor(self.nearest).long()
        self.degrees = np.diff(self.matrix.indptr)[self.nearest]
        self.places = np.empty(self.nodes, np.int32)
        self.places[self.nearest] = np.arange(len(self.nearest))
        self.blocks: dict[tuple[int, int], Any] = {(self.nodes, self.nodes): adjacency}

    def rows(self, count: int) -> Rows | None:
        return None if count == self.nodes else Rows(self.order[:count], self.nodes)

    def block(self, rows: int, columns: int) -> Any:
        """Layers share one where the training nodes reach no further."""
        if (rows, columns) not in self.blocks:
            attends = isinstance(self.adjacency, CsrEdges)
            make = self.backend.edges if attends else self.backend.matrix
            block: Any = make(self._cut(self.matrix, rows, columns))
            block.targets, self.blocks[rows, columns] = self.rows(rows), block
        return self.blocks[rows, columns]

    def edges(self, rows: int, columns: int) -> Rows | None:
        """Where the edges of a block for attention are among all edges."""
        if rows == self.nodes or not isinstance(self.adjacency, CsrEdges):
            return None
        return self._entries(self._cut(_numbered(self.matrix), rows, columns), self.matrix)

    def features(self, x: Any, rows: Rows) -> tuple[Matrix, Rows | None]:
        """Those rows, and which of the values that dropout flags they hold."""
        if isinstance(x, Tensor):
            return at_rows(x, rows), rows
        if isinstance(x, Aggregated):
            own = None if x.own is None else at_rows(x.own, rows)
            return Aggregated(own, at_rows(x.gathered, rows)), rows
        if isinstance(x, IdentityMatrix):
            return replace(x, size=len(rows.numbers), rows=rows.numbers), rows
        whole, chosen = _on_host(x.csr), self.nearest[: len(rows.numbers)]
        x.transposed = x.order = None  # only evaluation reads all rows now
        values = self._entries(_numbered(whole)[chosen], whole) if self.backend.checking else None
        return self.backend.sparse_features(whole[chosen]), values

    def _cut(self, matrix: sp.csr_array, rows: int, columns: int) -> sp.csr_array:
        part = matrix[self.nearest[:rows]]
        if columns < self.nodes:
            part = csr(part.data, self.places[part.indices], part.indptr, columns)
            part.sort_indices()
        return part

    def _entries(self, numbered: sp.csr_array, whole: sp.csr_array) -> Rows:
        return Rows(self.backend.tensor(numbered.data), whole.nnz)


def _on_host(matrix: Tensor) -> sp.csr_array:
    parts = matrix.values().float(), matrix.col_indices(), matrix.crow_indices()
    values, indices, indptr = (part.numpy(force=True) for part in parts)
    return csr(values, indices, indptr, matrix.shape[1])


def _numbered(matrix: sp.csr_array) -> sp.csr_array:
    return csr(np.arange(matrix.nnz), matrix.indices, matrix.indptr, matrix.shape[1])
