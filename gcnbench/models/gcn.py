"""The graph convolutional network (Kipf & Welling 2017, arXiv:1609.02907).

    H' = relu(Â dropout(H) W),   Â = D^-1/2 (A + I) D^-1/2

H is nodes x inputs and W is inputs x outputs. There is no bias, and no ReLU after the last layer.
"""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor, nn


class Operators(Protocol):
    """The graph and the features, as an engine implements them."""

    def convolve_features(self, weight: Tensor) -> Tensor:
        """Â dropout(X) W"""

    def convolve(self, hidden: Tensor, weight: Tensor) -> Tensor:
        """Â dropout(H) W"""

    def relu(self, hidden: Tensor) -> Tensor: ...


class GCN(nn.Module):
    def __init__(self, weights: Sequence[Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def forward(self, operators: Operators) -> Tensor:
        first, *rest = self.weights
        hidden = operators.convolve_features(first)
        for weight in rest:
            hidden = operators.convolve(operators.relu(hidden), weight)
        return hidden
