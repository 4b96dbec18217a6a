"""Multiplying by Â = D^-1/2 (A + I) D^-1/2, of which a rank holds some rows."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from torch import Tensor

from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.engines.distributed.halo import Halo
from gcnbench.fused.kernels.cpu.sparse import UNSCALED, Sparse, bind_product
from gcnbench.graphs.graph import Graph, csr, degree_scale


class Matrix(NamedTuple):
    """CSR on a rank's device. With `scale`, it stands for diag(scale) (matrix + I)."""

    indptr: Tensor  # int64
    indices: Tensor  # int32
    values: Tensor | None  # None is all ones; they may change between products
    scale: Tensor | None = None  # rows x 1


Call = Callable[[], object]
Product = Callable[[Matrix, Tensor, Tensor], Call]  # makes a call that sets out = matrix @ x


def cpu_product(matrix: Matrix, x: Tensor, out: Tensor) -> Call:
    indptr, indices, values, scale = matrix
    stored = None if values is None else values.numpy()
    sparse = Sparse(indptr.numpy(), indices.numpy(), stored, loops=scale is not None)
    factors = UNSCALED if scale is None else scale.numpy().ravel()
    return bind_product(sparse, x.numpy(), out.numpy(), numba.get_num_threads(), factors)


class Adjacency:
    """Owners scale their rows before they send them, so no edge needs a stored value."""

    def __init__(self, group: TorchProcessGroup, graph: Graph, widest: int) -> None:
        self.halo = Halo(group, graph.nodes, graph.indices)
        degrees, values = np.diff(graph.indptr), None
        if graph.weights is not None:
            degrees = csr(graph.weights, graph.indices, graph.indptr, self.halo.rows).sum(axis=1)
            values = group.tensor(graph.weights)
        self.scale = group.tensor(degree_scale(degrees + 1.0)[:, None])
        self.matrix = Matrix(
            group.tensor(graph.indptr), group.tensor(graph.indices), values, self.scale
        )
        self.buffer = group.zeros(self.halo.rows * widest)


class Propagation:
    """out = Â @ input, for one layer. Â is symmetric, so the backward pass is the same call.

    All layers keep their `input` in the same place, so it lasts only until the next is written.
    """

    def __init__(
        self, adjacency: Adjacency, width: int, product: Product, shared: Tensor | None = None
    ) -> None:
        """Without a backward pass, all layers can keep their `out` in one `shared` place too."""
        self._halo, self._scale = adjacency.halo, adjacency.scale
        self._table = adjacency.buffer[: self._halo.rows * width].view(self._halo.rows, width)
        self.input = self._table[: self._halo.own]
        own = self._halo.own
        flat = self._halo.group.zeros(own * width) if shared is None else shared[: own * width]
        self.out = flat.view(own, width)
        self.multiply = product(adjacency.matrix, self._table, self.out)

    def __call__(self) -> Tensor:
        self.input.mul_(self._scale)
        self._halo.gather(self._table, spare=self.out)
        self.multiply()
        return self.out
