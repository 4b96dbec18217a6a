"""Multiplying by Â = D^-1/2 (A + I) D^-1/2, of which a rank holds some rows."""

import numpy as np
from torch import Tensor

from gcnbench.distributed.rank.halo import Halo
from gcnbench.distributed.rank.product import Matrix, Product
from gcnbench.distributed.rank.team import Team
from gcnbench.graphs.graph import Graph, csr


class Adjacency:
    """Owners scale their rows before they send them, so no edge needs a stored value."""

    def __init__(self, team: Team, graph: Graph, widest: int) -> None:
        self.halo = Halo(team, graph.nodes, graph.indices)
        degrees, values = np.diff(graph.indptr), None
        if graph.weights is not None:
            degrees = csr(graph.weights, graph.indices, graph.indptr, self.halo.rows).sum(axis=1)
            values = team.tensor(graph.weights)
        self.scale = team.tensor(((degrees + 1.0) ** -0.5).astype(np.float32)[:, None])
        self.matrix = Matrix(
            team.tensor(graph.indptr), team.tensor(graph.indices), values, self.scale
        )
        self.room = team.zeros(self.halo.rows * widest)


class Propagation:
    """out = Â @ input, for one layer. Â is symmetric, so the backward pass is the same call.

    All layers keep their `input` in the same place, so it lasts only until the next is written.
    """

    def __init__(self, adjacency: Adjacency, width: int, product: Product) -> None:
        self._halo, self._scale = adjacency.halo, adjacency.scale
        self._table = adjacency.room[: self._halo.rows * width].view(self._halo.rows, width)
        self.input = self._table[: self._halo.own]
        self.out = self._halo.team.zeros(self._halo.own, width)
        self._multiply = product(adjacency.matrix, self._table, self.out)

    def __call__(self) -> Tensor:
        self.input.mul_(self._scale)
        self._halo.fetch(self._table, spare=self.out)
        self._multiply()
        return self.out
