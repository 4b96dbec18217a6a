"""`engine=fused` for the models beyond the plain GCN: `torch_tuned` on our sparse product."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from gcnbench.engines.torch_base import TorchBase
from gcnbench.engines.torch_tuned import TunedBackend
from gcnbench.kernels.cpu.csr import CsrMatrix
from gcnbench.nn.edges import CsrEdges, Edges
from gcnbench.nn.product import as_csr_matrix, times
from gcnbench.nn.sparse import Matrix, Product
from gcnbench.training.problem import Problem


class OnTorch(TorchBase):
    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, NumbaBackend(problem.device, numba_product))


def numba_product(matrix: Any, x: Tensor) -> Tensor:
    if not hasattr(matrix, "arrays"):  # kept with the tensor, so they live just as long
        parts = matrix.crow_indices(), matrix.col_indices(), matrix.values()
        matrix.arrays = CsrMatrix(*(part.numpy() for part in parts))
    return times(matrix.arrays, x)


class NumbaBackend(TunedBackend):
    def block(self, rows: sp.csr_array) -> Matrix:
        """Our kernel takes the rows as they are, unsorted and with repeats."""
        return self.matrix(rows)

    def edges(self, matrix: sp.csr_array) -> Edges:
        edges = super().edges(matrix)

        def incidence(nodes: np.ndarray) -> tuple[CsrMatrix, CsrMatrix]:
            entries = np.ones(matrix.nnz, np.float32), nodes, np.arange(matrix.nnz + 1)
            by_edge = sp.csr_array(entries, (matrix.nnz, edges.nodes))
            return as_csr_matrix(by_edge), as_csr_matrix(by_edge.T.tocsr())

        sending, receiving = incidence(matrix.indices), incidence(edges.receivers.numpy())
        return IncidenceEdges(**vars(edges), sending=sending, receiving=receiving)


@dataclass
class IncidenceEdges(CsrEdges):
    """Moving values between nodes and edges is a sparse product too."""

    sending: tuple[CsrMatrix, CsrMatrix]  # edges x nodes, and its transpose
    receiving: tuple[CsrMatrix, CsrMatrix]

    def at_senders(self, per_node: Tensor) -> Tensor:
        return Product.apply(times, *self.sending, per_node)

    def at_receivers(self, per_node: Tensor) -> Tensor:
        return Product.apply(times, *self.receiving, per_node)

    def sum_by_receiver(self, per_edge: Tensor) -> Tensor:
        return Product.apply(times, *self.receiving[::-1], per_edge)
