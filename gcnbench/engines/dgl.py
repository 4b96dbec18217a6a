"""`engine=dgl`: the Deep Graph Library's GraphConv."""

import dgl
import numpy as np
from dgl.nn import EdgeWeightNorm, GraphConv
from torch import Tensor

from gcnbench.engines.torch_base import TorchBase
from gcnbench.training.protocol import Problem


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
        self.dense = isinstance(problem.features, np.ndarray)
        # With its weights passed in, GraphConv picks the order of the products by these sizes.
        self.convs = {weight.shape: self._conv(*weight.shape) for weight in problem.weights}
        self.plain = self._conv(1, 1)

    def _conv(self, inputs: int, outputs: int) -> GraphConv:
        norm = "both" if self.norm is None else "none"
        return GraphConv(inputs, outputs, norm, weight=False, bias=False, allow_zero_in_degree=True)

    def propagate(self, x: Tensor) -> Tensor:
        return self.plain(self.graph, x, edge_weight=self.norm)

    def convolve_features(self, weight: Tensor) -> Tensor:
        if self.dense and self.features is not None:
            return self.convolve(self.features, weight)
        return super().convolve_features(weight)

    def convolve(self, hidden: Tensor, weight: Tensor) -> Tensor:
        conv = self.convs[tuple(weight.shape)]
        return conv(self.graph, self.dropout(hidden), weight, edge_weight=self.norm)
