"""`engine=pyg` and `engine=pyg_sparse`: PyTorch Geometric's message passing.

The linear maps of its layers cannot take identity features, so the model's module keeps the
weights, and PyG does all that those layers do with the graph: normalising once, passing messages,
and the softmax over edges.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing, SimpleConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import softmax

from gcnbench.engines.torch_backend import Backend
from gcnbench.engines.torch_base import TorchBase
from gcnbench.errors import Unsupported
from gcnbench.graphs.graph import Graph
from gcnbench.models.matrices import propagation_matrix
from gcnbench.models.model import Propagation
from gcnbench.models.sampled import Sampled
from gcnbench.nn.edges import Edges
from gcnbench.training.problem import Problem


class PygEngine(TorchBase):
    """On an edge list."""

    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        if isinstance(problem.model, Sampled):
            raise Unsupported("PyG's samplers need its compiled extensions; use engine=torch")
        super().__init__(problem, EdgeListBackend(problem.device))


class PygSparseEngine(TorchBase):
    """On a CSR adjacency matrix, which fuses messages and aggregation."""

    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        problem.require_gcn("pyg_sparse")
        super().__init__(problem, CsrBackend(problem.device))


class EdgeListBackend(Backend):
    def adjacency(self, graph: Graph, propagation: Propagation) -> Any:
        kind, self_loop, weighted = propagation
        if kind == "none":
            return None
        if kind == "attention" or (kind == "symmetric" and self_loop not in (0, 1)):
            looped = propagation_matrix(graph, Propagation("sum", self_loop))
            graph = Graph(looped.indptr, looped.indices, looped.data)
        edge_index = self.tensor(np.stack([graph.indices, graph.rows()], dtype=np.int64))
        if kind == "attention":
            return PygEdges(graph.nodes, edge_index[0], edge_index[1], edge_index, Attend())
        weights = self.tensor(graph.weights) if weighted and graph.weights is not None else None
        if kind in ("sum", "mean"):
            return PygMatrix(SimpleConv(kind), graph.nodes, edge_index, weights, self_loop)
        edge_index, weights = gcn_norm(edge_index, weights, graph.nodes, False, self_loop == 1)
        weights = -weights if kind == "laplacian" else weights
        return PygMatrix(SimpleConv(), graph.nodes, edge_index, weights)


class CsrBackend(Backend):
    def adjacency(self, graph: Graph, propagation: Propagation) -> Any:
        normalised, _ = gcn_norm(self.csr(graph.adjacency()), None, graph.nodes)
        return PygMatrix(SimpleConv(), graph.nodes, normalised)


@dataclass
class PygMatrix:
    conv: SimpleConv
    nodes: int
    edge_index: Tensor
    weights: Tensor | None = None
    self_loop: float = 0.0  # added to the sum, as GINConv does

    def __post_init__(self) -> None:
        self.shape, self.device = (self.nodes, self.nodes), self.edge_index.device

    def indices(self) -> Tensor:
        return self.edge_index.flip(0)

    def masked(self, kept: Tensor) -> Self:
        weights = None if self.weights is None else self.weights[kept]
        return replace(self, edge_index=self.edge_index[:, kept], weights=weights)

    def __matmul__(self, x: Tensor) -> Tensor:
        out = self.conv(x, self.edge_index, self.weights)
        return torch.add(out, x, alpha=self.self_loop) if self.self_loop else out


class Attend(MessagePassing):
    """The messages of GATConv."""

    def __init__(self) -> None:
        super().__init__(aggr="sum", node_dim=0)

    def forward(self, edge_index: Tensor, z: Tensor, attention: Tensor) -> Tensor:
        return self.propagate(edge_index, z=z, attention=attention)

    def message(self, z_j: Tensor, attention: Tensor) -> Tensor:
        return attention.unsqueeze(-1) * z_j


@dataclass
class PygEdges(Edges):
    edge_index: Tensor
    conv: Attend

    def softmax(self, scores: Tensor) -> Tensor:
        return softmax(scores, self.receivers, num_nodes=self.nodes)

    def aggregate(self, attention: Tensor, z: Tensor) -> Tensor:
        return self.conv(self.edge_index, z, attention)
