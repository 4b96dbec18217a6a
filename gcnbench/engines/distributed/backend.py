"""Puts a rank's rows before a model, as if they were the whole graph."""

from functools import partial
from typing import Any

from torch import Tensor

from gcnbench.engines.distributed.attention import BlockEdges
from gcnbench.engines.distributed.dropout import RankMasks
from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.engines.distributed.norm import RankBatchNorm
from gcnbench.engines.distributed.propagation import BlockMatrix
from gcnbench.graphs.graph import Graph
from gcnbench.models.modules.network import Network
from gcnbench.models.operations import Propagation
from gcnbench.models.torch_parts.dropout import Dropout
from gcnbench.models.torch_parts.sparse import Kernel, Matrix, with_values
from gcnbench.training.autograd.tuned_backend import TunedBackend


class RankBackend(TunedBackend):
    leaves_out_rows = False

    def __init__(self, group: TorchProcessGroup, kernel: Kernel, seed: int) -> None:
        super().__init__(str(group.device), partial(_block_product, kernel))
        self.group, self.seed = group, seed

    def adjacency(self, graph: Graph, propagation: Propagation) -> Any:
        if propagation.kind == "attention":
            return BlockEdges(self.group, self, graph)
        if propagation.kind == "none":
            return None
        return BlockMatrix(self.group, self, graph, propagation)

    def tune(self, network: Network, x: Matrix, adjacency: Any) -> Matrix:
        x = super().tune(network, x, adjacency)
        dropouts = [module for module in network.modules() if isinstance(module, Dropout)]
        for number, dropout in enumerate(dropouts):
            dropout.draw = RankMasks(self.group, self.seed, number)
        for epilogue in network.epilogues:
            if epilogue.mixes_rows and not self.inference:
                epilogue.norm = RankBatchNorm(self.group, epilogue.norm)
        return x


def _block_product(kernel: Kernel, matrix: Tensor, x: Tensor) -> Tensor:
    """A block may be empty, or store one value for all its entries, which the kernels refuse."""
    if not len(values := matrix.values()):
        return x.new_zeros(matrix.shape[0], x.shape[1])
    return kernel(with_values(matrix, values.contiguous()), x)
