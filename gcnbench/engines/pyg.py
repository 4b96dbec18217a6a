"""`engine=pyg` and `engine=pyg_sparse`: PyTorch Geometric's own layers.

Their linear maps cannot take identity or sparse features, so the weights are applied outside
them. One layer object then serves the whole network, with one cached normalisation.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import Identity
from torch_geometric import nn

from gcnbench.engines.torch_family import LEAK, TorchFamily
from gcnbench.errors import Unsupported
from gcnbench.graphs.graph import Graph
from gcnbench.models.operators import Product
from gcnbench.models.sampled import Sampled
from gcnbench.training.protocol import Problem


class PygEngine(TorchFamily):
    """On an edge list."""

    fused_adam = True

    def require_model(self, problem: Problem) -> None:
        if isinstance(problem.model, Sampled):
            raise Unsupported("PyG's samplers need its compiled extensions; use engine=torch")

    def edges(self, graph: Graph) -> tuple[Tensor, Tensor | None]:
        edge_index = self.tensor(np.stack([graph.indices, graph.rows()], dtype=np.int64))
        return edge_index, None if graph.weights is None else self.tensor(graph.weights)

    def prepare_graph(self, graph: Graph) -> None:
        kind, self_loop, weighted = self.model.propagation
        if kind == "none":
            return
        if kind == "attention" or (kind == "symmetric" and self_loop not in (0, 1)):
            looped = graph.adjacency() + self_loop * sp.eye_array(graph.nodes, dtype=np.float32)
            graph = Graph(looped.indptr, looped.indices, looped.data)
        self.graph = self.edges(graph)
        if kind == "attention":
            self.conv = nn.GATConv(1, 1, negative_slope=LEAK, bias=False)
            return
        self.conv = self._conv()
        self.inputs: Any = self.graph if weighted else self.graph[:1]
        if kind == "laplacian":  # ChebConv has no cache, so its normalisation is kept here
            self.inputs = self.conv.__norm__(self.graph[0], graph.nodes, self.graph[1], "sym", 2.0)
        self.prepare_thinning(graph)
        self.propagate(torch.zeros(graph.nodes, 1, device=self.device))

    def _conv(self) -> nn.MessagePassing:
        kind, self_loop, weighted = self.model.propagation
        if kind == "laplacian":
            return nn.ChebConv(1, 1, K=2, bias=False)
        if kind == "sum" and not weighted:
            return nn.GINConv(Identity(), eps=self_loop - 1).to(self.device)
        if kind == "mean":
            conv = nn.SAGEConv(1, 1, root_weight=False, bias=False)
            conv.lin_l = Identity()
            return conv
        loops, normalise = self_loop == 1, kind == "symmetric"
        conv = nn.GCNConv(1, 1, cached=True, add_self_loops=loops, normalize=normalise, bias=False)
        conv.lin = Identity()
        return conv

    def propagate(self, x: Tensor) -> Tensor:
        if isinstance(self.conv, nn.ChebConv):
            return self.conv.propagate(self.inputs[0], x=x, norm=self.inputs[1])
        return self.conv(x, *self.inputs)

    def smooth_features(self, hops: int) -> None:
        assert self.features is not None
        conv = nn.SGConv(1, 1, K=hops, bias=False)
        conv.lin = Identity()
        self.features = conv(self.features.to_dense(), *self.graph)

    def thinned(self, rate: float) -> Product:
        if not (rate and self.training):
            return self.propagate
        (edge_index, weights), kept = self.graph, self.kept_entries(rate)
        left = edge_index[:, kept], None if weights is None else weights[kept]
        return lambda x: self.conv(x, *left)

    def attend(self, z: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        edge_index = self.graph[0]
        shares = self.conv.edge_updater(edge_index, alpha=(sending, receiving), edge_attr=None)
        return self.conv.propagate(edge_index, x=(z, z), alpha=self.dropout(shares))


class PygSparseEngine(PygEngine):
    """On a CSR adjacency matrix, which fuses messages and aggregation."""

    def require_model(self, problem: Problem) -> None:
        problem.require_gcn("pyg_sparse")

    def edges(self, graph: Graph) -> tuple[Tensor, Tensor | None]:
        return self.sparse_tensor(graph.adjacency()), None
