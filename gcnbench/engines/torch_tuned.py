"""`engine=torch_tuned`: stock torch and autograd as an expert would use them.

It has int32 CSR, stored transposes, in-place ReLU, fused Adam and the cheaper order of the two
products, and computes ÂX once when the features never change.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.engines.torch_backend import Backend
from gcnbench.engines.torch_base import TorchBase
from gcnbench.models.matrices import transposing_order
from gcnbench.nn.edges import CsrEdges, Edges
from gcnbench.nn.models.network import Network
from gcnbench.nn.sparse import Kernel, Matrix, TransposedPair
from gcnbench.training.problem import Problem


class TunedBackend(Backend):
    def __init__(self, device: str, kernel: Kernel = torch.matmul) -> None:
        super().__init__(device)
        self.kernel = kernel

    def csr(self, matrix: sp.csr_array, index: Any = np.int32) -> Tensor:
        return super().csr(matrix, index if matrix.nnz < 2**31 else np.int64)

    def matrix(self, matrix: sp.csr_array, symmetric: bool = False) -> Matrix:
        csr = self.csr(matrix)
        if symmetric or not torch.is_grad_enabled():
            return TransposedPair(csr, self.kernel, csr if symmetric else None)
        return TransposedPair(csr, self.kernel, self.csr(matrix.T.tocsr()))

    def sparse_features(self, features: sp.csr_array) -> Matrix:
        order = transposing_order(features)
        entries = features.data[order.data], order.indices, order.indptr
        transposed = self.csr(sp.csr_array(entries, order.shape))
        return TransposedPair(self.csr(features), self.kernel, transposed, self.tensor(order.data))

    def edges(self, matrix: sp.csr_array) -> Edges:
        order = self.tensor(transposing_order(matrix).data)
        return CsrEdges(
            **vars(super().edges(matrix)), kernel=self.kernel, pattern=self.csr(matrix), order=order
        )

    def tune(self, network: Network, x: Matrix, adjacency: Any) -> Matrix:
        return network.tune(x, adjacency)


class TunedTorchEngine(TorchBase):
    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, TunedBackend(problem.device))
