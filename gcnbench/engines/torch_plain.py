"""`engine=torch`: the sparse GCN that a researcher would write first."""

import torch
from torch import Tensor

from gcnbench.engines.protocol import Problem
from gcnbench.engines.torch_base import TorchBase


class TorchEngine(TorchBase):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.adjacency = self.sparse_tensor(problem.graph.normalised())

    def propagate(self, x: Tensor) -> Tensor:
        return torch.sparse.mm(self.adjacency, x)
