"""`engine=torch_tuned`: stock torch and autograd as an expert would use them.

It has int32 CSR, stored transposes, in-place ReLU, fused Adam and the cheaper order of the two
products, and computes ÂX once when the features never change.
"""

import functools
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.engines import sparse_autograd
from gcnbench.engines.torch_base import with_values
from gcnbench.engines.torch_family import TorchFamily
from gcnbench.models.matrices import transposing_order
from gcnbench.models.operators import Product
from gcnbench.training.protocol import Problem


class TunedTorchEngine(TorchFamily):
    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.dense = isinstance(problem.features, np.ndarray)
        self.transposed_features = None
        x: Any = problem.features
        if self.features is None or self.batches:
            return
        if self.features.layout != torch.strided:
            self.transposing = self.tensor(transposing_order(x))
            self.transposed_features = self.sparse_tensor(x.T.tocsr())
        elif problem.plain_gcn and not self.rate:
            self.features = self.propagate(self.features)

    def sparse_tensor(self, matrix: sp.csr_array, index: Any = np.int32) -> Tensor:
        return super().sparse_tensor(matrix, index if matrix.nnz < 2**31 else np.int64)

    @staticmethod
    def product(matrix: Tensor, x: Tensor) -> Tensor:
        return matrix @ x

    def multiplier(self, matrix: Tensor, transposed: Tensor | None = None) -> Product:
        if transposed is None and self.training:
            parts = matrix.values(), matrix.col_indices(), matrix.crow_indices()
            rows = sp.csr_array(tuple(part.cpu().numpy() for part in parts), tuple(matrix.shape))
            transposed = self.sparse_tensor(rows.T.tocsr())
        return functools.partial(sparse_autograd.Product.apply, self.product, matrix, transposed)

    def prepare_attention(self, matrix: sp.csr_array) -> None:
        super().prepare_attention(matrix)
        self.mirroring = self.tensor(transposing_order(matrix))

    def weighted_sum(self, shares: Tensor, z: Tensor) -> Tensor:
        graph = self.product, self.adjacency, self.mirroring
        return sparse_autograd.HeadProducts.apply(*graph, shares, z)

    def multiply_features(self, weight: Tensor) -> Tensor:
        x, transposed = self.features, self.transposed_features
        if x is None or transposed is None:
            return super().multiply_features(weight)
        if self.rate and self.training:
            values = self.dropout(x.values())
            x = with_values(x, values)
            transposed = with_values(transposed, values.index_select(0, self.transposing))
        return self.multiplier(x, transposed)(weight)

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
        # With no graph and identity features, a layer's output is its weight itself.
        return hidden.relu() if isinstance(hidden, torch.nn.Parameter) else hidden.relu_()
