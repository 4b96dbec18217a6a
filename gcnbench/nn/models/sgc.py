"""logits = dropout(Â^K X) W"""

from typing import Any

from torch import Tensor

from gcnbench.models import sgc
from gcnbench.nn.models.mlp import LinearLayer
from gcnbench.nn.models.network import Network
from gcnbench.nn.sparse import IdentityMatrix, Matrix


class SGC(Network):
    def __init__(self, model: sgc.SGC, weights: list[Tensor], dropout: float) -> None:
        super().__init__([LinearLayer(weights[0], dropout)], "none")
        self.hops = model.hops  # those that `precompute` has not made

    def forward(self, x: Any, adjacency: Matrix) -> Tensor:
        return self.propagate(super().forward(x, adjacency), adjacency)

    def propagate(self, x: Tensor, adjacency: Matrix) -> Tensor:
        for _ in range(self.hops):
            x = adjacency @ x
        return x

    def precompute(self, x: Any, adjacency: Matrix) -> Matrix:
        if isinstance(x, IdentityMatrix):  # Â^K would be N x N
            return x
        smoothed, self.hops = self.propagate(x.to_dense(), adjacency), 0
        return smoothed
