"""logits = dropout(Â^K X) W"""

from typing import Any

from torch import Tensor

from gcnbench.models import sgc
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.sparse import IdentityMatrix, Matrix, hops_of, matmul


class SGCLayer(Layer):
    def __init__(self, weight: Tensor, dropout: float, hops: int) -> None:
        super().__init__(weight, dropout)
        self.hops = hops  # those that `precompute` has not made

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        for block in hops_of(adjacency, self.hops):
            z = matmul(block, z)
        return z


class SGC(Network):
    takes_targets = True

    def __init__(self, model: sgc.SGC, weights: list[Tensor], dropout: float) -> None:
        super().__init__([SGCLayer(weights[0], dropout, model.hops)], "none")
        self.hops = model.hops

    def precompute(self, x: Any, adjacency: Matrix) -> Matrix:
        (layer,) = self.layers
        layer.hops = self.hops
        if isinstance(x, IdentityMatrix):  # Â^K would be N x N
            return x
        smoothed, layer.hops = layer.aggregate(x.to_dense(), adjacency), 0
        return smoothed
