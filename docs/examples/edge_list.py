"""A GCN that propagates with torch's `index_add_` over an edge list."""

import torch

from gcnbench import Problem
from gcnbench.engines.torch_base import TorchBase


class EdgeListEngine(TorchBase):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        matrix = problem.graph.normalised().tocoo()
        self.targets = self.tensor(matrix.row).long()
        self.sources = self.tensor(matrix.col).long()
        self.values = self.tensor(matrix.data)[:, None]

    def propagate(self, x: torch.Tensor) -> torch.Tensor:
        messages = x.index_select(0, self.sources) * self.values
        return torch.zeros_like(x).index_add_(0, self.targets, messages)
