"""`engine=fused` for the models beyond the plain GCN: `torch_tuned` on our sparse product."""

import functools
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from gcnbench.engines import sparse_autograd
from gcnbench.engines.torch_tuned import TunedTorchEngine
from gcnbench.kernels.cpu.csr import CsrMatrix
from gcnbench.models.operators import Product
from gcnbench.nn import as_csr_matrix, times


class FusedTorchEngine(TunedTorchEngine):
    implementation = "torch with Numba product"

    @staticmethod
    def product(matrix: Any, x: Tensor) -> Tensor:
        if not hasattr(matrix, "operand"):  # kept with the tensor, so it lives just as long
            parts = matrix.crow_indices(), matrix.col_indices(), matrix.values()
            matrix.operand = CsrMatrix(*(part.numpy() for part in parts))
        return times(matrix.operand, x)

    def block_product(self, block: sp.csr_array, x: Tensor) -> Tensor:
        """Our kernel takes the rows as they are, unsorted and with repeats."""
        return _products(block)[0](x) if self.training else times(as_csr_matrix(block), x)

    def prepare_attention(self, matrix: sp.csr_array) -> None:
        """Moving values between nodes and edges is a sparse product too."""
        super().prepare_attention(matrix)
        ones, edges = np.ones(matrix.nnz, np.float32), np.arange(matrix.nnz + 1)
        shape = matrix.nnz, self.nodes
        self._at_senders, _ = _products(sp.csr_array((ones, matrix.indices, edges), shape))
        self._at_receivers, self._sum_by_receiver = _products(
            sp.csr_array((ones, self.receivers.numpy(), edges), shape)
        )

    def at_senders(self, per_node: Tensor) -> Tensor:
        return self._at_senders(per_node)

    def at_receivers(self, per_node: Tensor) -> Tensor:
        return self._at_receivers(per_node)

    def sum_by_receiver(self, per_edge: Tensor) -> Tensor:
        return self._sum_by_receiver(per_edge)


def _products(matrix: sp.csr_array) -> tuple[Product, Product]:
    """With the matrix, and with its transpose."""
    pair = as_csr_matrix(matrix), as_csr_matrix(matrix.T.tocsr())
    apply = functools.partial(sparse_autograd.Product.apply, times)
    return functools.partial(apply, *pair), functools.partial(apply, *pair[::-1])
