"""`engine=dgl`: the Deep Graph Library's GraphConv."""

import dgl
import numpy as np
from dgl.nn import EdgeWeightNorm, GraphConv
from torch import Tensor

from gcnbench.engines.torch_base import TorchBase
from gcnbench.training.problem import Problem


class DglEngine(TorchBase):
    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        dgl.utils.set_num_threads(problem.threads)
        source = problem.graph
        graph = dgl.graph(
            (self.tensor(source.indices), self.tensor(source.rows())), num_nodes=source.nodes
        )
        if source.weights is not None:
            graph.edata["weight"] = self.tensor(source.weights)
        self.graph = dgl.add_self_loop(graph, fill_data=1.0)
        self.graph.create_formats_()
        # GraphConv's own normalisation counts edges, so weighted graphs need EdgeWeightNorm.
        weights = self.graph.edata.get("weight")
        self.norm = None if weights is None else EdgeWeightNorm("both")(self.graph, weights)
        norm = "both" if self.norm is None else "none"
        self.conv = GraphConv(1, 1, norm, weight=False, bias=False, allow_zero_in_degree=True)
        dense = isinstance(problem.features, np.ndarray)
        for layer in self._network.layers[0 if dense else 1 :]:  # the order that GraphConv picks
            inputs, outputs = layer.weight.shape
            layer.aggregates_first = inputs <= outputs

    def propagate(self, x: Tensor) -> Tensor:
        return self.conv(self.graph, x, edge_weight=self.norm)
