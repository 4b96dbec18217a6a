"""H' = relu(relu((A + (1 + ε) I) dropout(H) W1) W2)"""

from typing import Any

from torch import Tensor, nn

from gcnbench.models.model import Model
from gcnbench.models.modules.network import Layer, Network, in_place
from gcnbench.models.torch_parts.sparse import Matrix, matmul


class GINLayer(Layer):
    def __init__(self, first: Tensor, second: Tensor, dropout: float) -> None:
        super().__init__(first, dropout)
        self.second = nn.Parameter(second)
        self.relu: nn.Module = nn.ReLU()

    def forward(self, h: Matrix, adjacency: Matrix) -> Tensor:
        return matmul(self.relu(super().forward(h, adjacency)), self.second)


class GIN(Network):
    """It is handed A + (1 + ε) I."""

    takes_targets = True

    def __init__(self, model: Model, weights: list[Tensor], dropout: float) -> None:
        pairs = zip(weights[::2], weights[1::2], strict=True)
        super().__init__([GINLayer(*pair, dropout) for pair in pairs], model.activation)

    def tune(self, x: Matrix, adjacency: Any) -> Matrix:
        for layer in self.layers:
            layer.relu = in_place(layer.relu)
        return self.order_products(super().tune(x, adjacency), adjacency)
