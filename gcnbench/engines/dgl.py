"""`engine=dgl`: the Deep Graph Library.

Where its stock layers cannot take the case, the model's module keeps the weights, and DGL passes
the messages.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import dgl
from dgl.nn import GraphConv
from torch import Tensor

from gcnbench.base.errors import Unsupported
from gcnbench.engines.dgl_layers import DglGAT, DglGCN, DglSage
from gcnbench.engines.stock import StockEngine, require_classic
from gcnbench.graphs.graph import Graph
from gcnbench.models.gat import GAT
from gcnbench.models.gcn import GCN
from gcnbench.models.matrices import entry_rows, propagation_matrix
from gcnbench.models.modules import gcn
from gcnbench.models.operations import Propagation
from gcnbench.models.sage import Sage
from gcnbench.models.torch_parts.edges import Edges
from gcnbench.training.autograd.backend import Backend
from gcnbench.training.problem import Problem


class DglEngine(StockEngine):
    _library = "DGL"
    _convolutions: ClassVar = {GCN: DglGCN, Sage: DglSage, GAT: DglGAT}

    def __init__(self, problem: Problem, compile: bool = False) -> None:
        require_classic(problem, "dgl")
        if compile:
            raise Unsupported(
                "engine.compile=true: torch.compile cannot trace DGL's kernels; use engine=pyg"
            )
        if problem.precision != "float32":
            raise Unsupported(f"precision={problem.precision}: engine=dgl trains only in float32")
        dgl.utils.set_num_threads(problem.threads)
        super().__init__(problem, DglBackend(problem.device))


class DglBackend(Backend):
    """Graphs with 32-bit indices, in just the formats that the model's kernels read."""

    def adjacency(self, graph: Graph, propagation: Propagation) -> Any:
        kind, self_loop, _ = propagation
        weighted = kind == "symmetric" and graph.weights is not None
        pattern = Propagation("sum", self_loop, weighted=False)
        matrix = propagation_matrix(graph, propagation if weighted else pattern)
        indices = self.tensor(matrix.indices)
        if kind == "attention":  # scores are computed on the list, and summed on the matrices
            receivers = self.tensor(entry_rows(matrix).astype(matrix.indices.dtype))
            made = dgl.graph((indices, receivers), num_nodes=graph.nodes)
            made.create_formats_()
            return DglEdges(graph.nodes, indices, receivers, made)
        columns = self.tensor(matrix.indptr), indices, indices.new_empty(0)
        made = dgl.graph(("csc", columns), num_nodes=graph.nodes).formats(["csr", "csc"])
        made.create_formats_()
        if kind == "mean":
            return DglMean(made)
        return DglNormalised(made, self.tensor(matrix.data) if weighted else None)

    def tune(self, network: Any, x: Any, adjacency: Any) -> Any:
        if isinstance(network, gcn.GCN):
            for layer in network.layers[0 if isinstance(x, Tensor) else 1 :]:
                inputs, outputs = layer.weight.shape
                layer.aggregates_first = inputs <= outputs  # the order that GraphConv picks
        return x


class DglNormalised:
    def __init__(self, graph: dgl.DGLGraph, weights: Tensor | None) -> None:
        """`weights` are normalised already."""
        self.graph, self.weights = graph, weights
        norm = "both" if weights is None else "none"
        self.conv = GraphConv(1, 1, norm, weight=False, bias=False, allow_zero_in_degree=True)

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.conv(self.graph, x, edge_weight=self.weights)


@dataclass
class DglMean:
    graph: dgl.DGLGraph

    def __matmul__(self, x: Tensor) -> Tensor:
        return dgl.ops.copy_u_mean(self.graph, x)


@dataclass
class DglEdges(Edges):
    graph: dgl.DGLGraph

    def softmax(self, scores: Tensor) -> Tensor:
        return dgl.ops.edge_softmax(self.graph, scores)

    def aggregate(self, attention: Tensor, z: Tensor) -> Tensor:
        return dgl.ops.u_mul_e_sum(self.graph, z, attention.unsqueeze(2))
