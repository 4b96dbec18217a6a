"""`engine=torch_tuned`: stock torch and autograd as an expert would use them.

It has int32 CSR, stored transposes, in-place ReLU, fused Adam and the cheaper order of the two
products, and computes ÂX once when the features never change.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.engines.protocol import Problem
from gcnbench.engines.torch_base import TorchBase, with_values


class _SparseProduct(torch.autograd.Function):
    """matrix @ x. Autograd's own backward pass would transpose the matrix in every epoch."""

    @staticmethod
    def forward(
        context: Any, product: Any, matrix: Tensor, transposed: Tensor, x: Tensor
    ) -> Tensor:
        context.product, context.transposed = product, transposed
        return product(matrix, x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, None, Tensor]:
        return None, None, None, context.product(context.transposed, gradients[0])


class TunedTorchEngine(TorchBase):
    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.adjacency = self.sparse_tensor(problem.graph.normalised())
        self.dense = isinstance(problem.features, np.ndarray)
        self.transposed_features = None
        if isinstance(x := problem.features, sp.csr_array):
            places = sp.csr_array((np.arange(x.nnz), x.indices, x.indptr), x.shape).T.tocsr()
            self.transposing = self.tensor(places.data)
            self.transposed_features = self.sparse_tensor(x.T.tocsr())
        elif self.features is not None and not self.rate:
            self.features = self.propagate(self.features)

    def sparse_tensor(self, matrix: sp.csr_array, index: Any = np.int32) -> Tensor:
        return super().sparse_tensor(matrix, index if matrix.nnz < 2**31 else np.int64)

    @staticmethod
    def product(matrix: Tensor, x: Tensor) -> Tensor:
        return matrix @ x

    def propagate(self, x: Tensor) -> Tensor:
        return _SparseProduct.apply(self.product, self.adjacency, self.adjacency, x)

    def multiply_features(self, weight: Tensor) -> Tensor:
        x, transposed = self.features, self.transposed_features
        if x is None or transposed is None:
            return super().multiply_features(weight)
        if self.rate and self.training:
            values = self.dropout(x.values())
            x = with_values(x, values)
            transposed = with_values(transposed, values.index_select(0, self.transposing))
        return _SparseProduct.apply(self.product, x, transposed, weight)

    def convolve_features(self, weight: Tensor) -> Tensor:
        inputs, outputs = weight.shape
        if self.dense and self.features is not None:
            if not self.rate:
                return self.features @ weight
            if inputs < 2 * outputs:  # the features need no gradient, which saves a propagation
                return self.propagate(self.dropout(self.features)) @ weight
        return super().convolve_features(weight)

    def convolve(self, hidden: Tensor, weight: Tensor) -> Tensor:
        inputs, outputs = weight.shape
        if inputs < outputs:
            return self.propagate(self.dropout(hidden)) @ weight
        return super().convolve(hidden, weight)

    def relu(self, hidden: Tensor) -> Tensor:
        return hidden.relu_()
