"""`engine=pyg` and `engine=pyg_sparse`: PyTorch Geometric's GCNConv, with cached normalisation."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import GCNConv

from gcnbench.engines.protocol import Problem
from gcnbench.engines.torch_base import TorchBase


class PygEngine(TorchBase):
    """On an edge list."""

    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        # GCNConv's linear map cannot take identity or sparse features, so the weights are
        # applied outside it. One layer object then serves all, with one cached normalisation.
        self.conv = GCNConv(1, 1, cached=True, bias=False)
        self.conv.lin = torch.nn.Identity()
        self.graph = self.prepare_graph(problem)
        self.propagate(torch.zeros(problem.graph.nodes, 1, device=self.device))

    def prepare_graph(self, problem: Problem) -> tuple[Tensor, Tensor | None]:
        graph = problem.graph
        edge_index = self.tensor(np.stack([graph.indices, graph.rows()], dtype=np.int64))
        return edge_index, None if graph.weights is None else self.tensor(graph.weights)

    def propagate(self, x: Tensor) -> Tensor:
        return self.conv(x, *self.graph)


class PygSparseEngine(PygEngine):
    """On a CSR adjacency matrix, which fuses messages and aggregation."""

    def prepare_graph(self, problem: Problem) -> tuple[Tensor, Tensor | None]:
        return self.sparse_tensor(problem.graph.adjacency()), None
