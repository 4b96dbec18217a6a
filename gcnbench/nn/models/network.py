"""What the models share: a layer that transforms and then aggregates, and a stack of layers."""

from collections.abc import Iterable
from typing import Any

from torch import Tensor, nn

from gcnbench.nn.dropout import Dropout
from gcnbench.nn.sparse import Matrix

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "elu": nn.ELU, "none": nn.Identity}


class Layer(nn.Module):
    """adjacency @ dropout(x) @ weight. A subclass aggregates in its own way."""

    def __init__(self, weight: Tensor, dropout: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.dropout = Dropout(dropout)

    def forward(self, x: Matrix, adjacency: Matrix) -> Tensor:
        return self.aggregate(self.dropout(x) @ self.weight, adjacency)

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        return adjacency @ z


class Network(nn.Module):
    """Layers with an activation between them."""

    def __init__(self, layers: Iterable[nn.Module], activation: str) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(layers)
        self.activation: nn.Module = ACTIVATIONS[activation]()

    def forward(self, x: Any, adjacency: Any) -> Tensor:
        """The logits. A mini-batch gives a list as `adjacency`, with a block for each layer."""
        blocks = adjacency if isinstance(adjacency, list) else [adjacency] * len(self.layers)
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            x = layer(self.activation(x) if depth else x, block)
        return x

    def precompute(self, x: Matrix, adjacency: Any) -> Matrix:
        """What the model does once for a graph. `forward` then takes the result for features."""
        return x

    def tune(self, x: Matrix, adjacency: Any) -> Matrix:
        """Likewise, for the savings that an expert would make. The logits stay the same."""
        self.activation = in_place(self.activation)
        return x


class InPlaceReLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        # With no graph and identity features, a layer's output is its weight itself.
        return x.relu() if isinstance(x, nn.Parameter) else x.relu_()


def in_place(activation: nn.Module) -> nn.Module:
    return InPlaceReLU() if isinstance(activation, nn.ReLU) else activation
