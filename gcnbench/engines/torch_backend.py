"""How an engine puts its graph and features before a model. This one uses plain torch."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.graphs.graph import Graph
from gcnbench.models.matrices import entry_rows, propagation_matrix
from gcnbench.models.model import Propagation
from gcnbench.nn.edges import Edges
from gcnbench.nn.models.network import Network
from gcnbench.nn.sparse import IdentityMatrix, Matrix, SparseMatrix


class Backend:
    def __init__(self, device: str) -> None:
        self.device = torch.device(device)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def csr(self, matrix: sp.csr_array, index: Any = np.int64) -> Tensor:
        return torch.sparse_csr_tensor(
            self.tensor(matrix.indptr.astype(index, copy=False)),
            self.tensor(matrix.indices.astype(index, copy=False)),
            self.tensor(matrix.data),
            size=matrix.shape,
            check_invariants=False,
        )

    def features(self, features: np.ndarray | sp.csr_array | None, nodes: int) -> Matrix:
        if features is None:
            return IdentityMatrix(nodes, self.device)
        return self.sparse_features(features) if sp.issparse(features) else self.tensor(features)

    def sparse_features(self, features: sp.csr_array) -> Matrix:
        return SparseMatrix(self.csr(features))

    def adjacency(self, graph: Graph, propagation: Propagation) -> Matrix | Edges:
        matrix = propagation_matrix(graph, propagation)
        if propagation.kind == "attention":
            return self.edges(matrix)
        return self.matrix(matrix, symmetric=propagation.kind != "mean")

    def matrix(self, matrix: sp.csr_array, symmetric: bool = False) -> Matrix:
        return SparseMatrix(self.csr(matrix))

    def block(self, rows: sp.csr_array) -> Matrix:
        """A matrix that is used once. Its rows may be unsorted, and repeat a column."""
        rows.sum_duplicates()
        return self.matrix(rows)

    def edges(self, matrix: sp.csr_array) -> Edges:
        senders, receivers = matrix.indices.astype(np.int64), entry_rows(matrix)
        return Edges(matrix.shape[0], self.tensor(senders), self.tensor(receivers))

    def tune(self, network: Network, x: Matrix, adjacency: Any) -> Matrix:
        """A chance to rearrange the model's work. Returns the features to call it with."""
        return x
