"""Stock torch and autograd as an expert would use them.

It has int32 CSR, stored transposes and the cheaper order of the two products. It
computes ÂX once when the features never change, and only the rows that reach the loss.
Bias, skip, activation and dropout work in place. For inference it stores no transpose and no ÂX.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.graphs.graph import Graph, degree_scale
from gcnbench.models.matrices import entry_rows, propagation_matrix, transposing_order
from gcnbench.models.modules.network import Network
from gcnbench.models.operations import Propagation
from gcnbench.models.torch_parts.attention import CsrEdges
from gcnbench.models.torch_parts.sparse import (
    Aggregated,
    Kernel,
    Matrix,
    TransposedPair,
    csr_product,
    with_values,
)
from gcnbench.training.autograd.backend import Backend
from gcnbench.training.autograd.needed_rows import narrowed


class TunedBackend(Backend):
    leaves_out_rows = True

    def __init__(self, device: str, kernel: Kernel = csr_product) -> None:
        super().__init__(device)
        self.kernel = kernel

    def csr(self, matrix: sp.csr_array, index: Any = np.int32) -> Tensor:
        return super().csr(matrix, index if matrix.nnz < 2**31 else np.int64)

    def adjacency(self, graph: Graph, propagation: Propagation) -> Any:
        if propagation.kind != "mean" or propagation.weighted or propagation.self_loop:
            return super().adjacency(graph, propagation)
        # `training_adjacency` adds the transpose, if a gradient needs it.
        mean = self.operand(propagation_matrix(graph, propagation))
        return TransposedPair(mean, self.kernel, None)

    def matrix(self, matrix: sp.csr_array, symmetric: bool = False) -> TransposedPair:
        own = self.operand(matrix)
        if symmetric or self.inference or not torch.is_grad_enabled():
            return TransposedPair(own, self.kernel, own if symmetric else None)
        return TransposedPair(own, self.kernel, self.operand(matrix.T.tocsr()))

    def sparse_features(self, features: sp.csr_array) -> Matrix:
        if self.inference:
            return self.matrix(features)
        order = transposing_order(features)
        entries = features.data[order.data], order.indices, order.indptr
        transposed = self.operand(sp.csr_array(entries, order.shape))
        own = self.operand(features)
        return TransposedPair(own, self.kernel, transposed, self.tensor(order.data))

    def edges(self, matrix: sp.csr_array) -> CsrEdges:
        pattern = self.csr(matrix)
        index = pattern.col_indices().dtype
        if self.inference:
            receivers = self.tensor(entry_rows(matrix)).to(index)
            return CsrEdges(self.kernel, pattern, None, None, receivers)
        order, transposed = transposing_order(matrix), pattern  # a square one is symmetric
        if matrix.shape[0] != matrix.shape[1]:
            entries = matrix.data, order.indices, order.indptr
            transposed = self.csr(sp.csr_array(entries, order.shape))
        places, receivers = (self.tensor(own).to(index) for own in (order.data, entry_rows(matrix)))
        return CsrEdges(self.kernel, pattern, transposed, places, receivers)

    def tune(self, network: Network, x: Matrix, adjacency: Any) -> Matrix:
        return network.tune(x, adjacency)

    def training_adjacency(
        self, network: Network, x: Matrix, adjacency: Any, train_nodes: Tensor | None
    ) -> Any:
        part = None
        if self.leaves_out_rows and network.takes_targets and train_nodes is not None:
            part = narrowed(self, network, x, adjacency, train_nodes)
        blocks = part.blocks if part else [adjacency] * len(network.layers)
        lacks_transpose = isinstance(adjacency, TransposedPair) and adjacency.transposed is None
        if lacks_transpose and any(own is adjacency for own in blocks[isinstance(x, Aggregated) :]):
            adjacency.transposed = self._transposed_mean(adjacency.csr)
        return part or adjacency

    def _transposed_mean(self, mean: Tensor) -> Tensor:
        """A D^-1 has the entries of D^-1 A in the same places, so only its values are stored."""
        scale = degree_scale(mean.crow_indices().diff().numpy(force=True), -1)
        return with_values(mean, self.activations(scale).index_select(0, mean.col_indices()))
