"""`engine=pyg` and `engine=pyg_sparse`: PyTorch Geometric's message passing.

The linear maps of its layers cannot take identity features, so the model's module keeps the
weights, and a PyG layer does the rest through its `propagate`, on a graph that is normalised once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import ChebConv, GATConv, GCNConv, GINConv, MessagePassing, SAGEConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import softmax

from gcnbench.engines.torch_backend import Backend
from gcnbench.engines.torch_base import TorchBase
from gcnbench.errors import Unsupported
from gcnbench.graphs.graph import Graph
from gcnbench.models.matrices import propagation_matrix
from gcnbench.models.model import Propagation
from gcnbench.models.sampled import Sampled
from gcnbench.models.sgc import SGC
from gcnbench.nn.edges import Edges
from gcnbench.training.problem import Problem

Propagate = Callable[[Tensor, Tensor, Tensor | None], Tensor]  # of the edges, x and edge weights


class PygEngine(TorchBase):
    """On an edge list."""

    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        if isinstance(problem.model, Sampled):
            raise Unsupported("PyG's samplers need its compiled extensions; use engine=torch")
        super().__init__(problem, EdgeListBackend(problem.device))
        if isinstance(problem.model, SGC) and problem.features is not None:
            torch.rand(2)  # stored results have the dropout masks that follow SGConv's two draws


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

        def matrix(propagate: Propagate, weights: Tensor | None = None) -> PygMatrix:
            return PygMatrix(propagate, graph.nodes, edge_index, weights)

        if kind == "attention":
            conv = GATConv(1, 1, bias=False)
            return PygEdges(graph.nodes, edge_index[0], edge_index[1], edge_index, conv)
        if kind == "mean":
            conv = SAGEConv(1, 1, root_weight=False, bias=False)
            return matrix(lambda edges, x, _: conv.propagate(edges, x=(x, x)))
        if not weighted:
            conv = GINConv(torch.nn.Identity(), eps=self_loop - 1).to(self.device)
            return matrix(lambda edges, x, _: conv(x, edges))
        weights: Any = None if graph.weights is None else self.tensor(graph.weights)
        if kind != "sum":
            edge_index, weights = gcn_norm(edge_index, weights, graph.nodes, False, self_loop == 1)
        if kind == "laplacian":
            conv = ChebConv(1, 1, K=2, bias=False)
            return matrix(lambda edges, x, w: conv.propagate(edges, x=x, norm=w), -weights)
        return matrix(_gcn_messages(), weights)


class CsrBackend(Backend):
    def adjacency(self, graph: Graph, propagation: Propagation) -> Any:
        normalised, _ = gcn_norm(self.csr(graph.adjacency()), None, graph.nodes)
        return PygMatrix(_gcn_messages(), graph.nodes, normalised)


def _gcn_messages() -> Propagate:
    conv = GCNConv(1, 1, bias=False)
    return lambda edges, x, weights: conv.propagate(edges, x=x, edge_weight=weights)


@dataclass
class PygMatrix:
    propagate: Propagate
    nodes: int
    edge_index: Tensor
    weights: Tensor | None = None

    def __post_init__(self) -> None:
        self.shape, self.device = (self.nodes, self.nodes), self.edge_index.device

    def indices(self) -> Tensor:
        return self.edge_index.flip(0)

    def masked(self, kept: Tensor) -> Self:
        weights = None if self.weights is None else self.weights[kept]
        return replace(self, edge_index=self.edge_index[:, kept], weights=weights)

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.propagate(self.edge_index, x, self.weights)


@dataclass
class PygEdges(Edges):
    edge_index: Tensor
    conv: MessagePassing

    def softmax(self, scores: Tensor) -> Tensor:
        return softmax(scores, self.receivers, num_nodes=self.nodes)

    def aggregate(self, attention: Tensor, z: Tensor) -> Tensor:
        return self.conv.propagate(self.edge_index, x=(z, z), alpha=attention)
