"""H' = relu(Σ_k T_k(L) dropout(H) W_k), for k = 0 … K"""

from typing import Any

from torch import Tensor

from gcnbench.models import chebyshev
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.sparse import Matrix, matmul


class ChebyshevLayer(Layer):
    """Its weight is [W_0 … W_K]."""

    def __init__(self, weight: Tensor, dropout: float, order: int) -> None:
        super().__init__(weight, dropout)
        self.order = order

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        first, *terms = z.chunk(self.order + 1, dim=1)
        # Clenshaw's recurrence: K products, each only as wide as the output.
        previous: Any = 0
        current = terms.pop()
        for term in reversed(terms):
            current, previous = term + 2 * matmul(adjacency, current) - previous, current
        return first + matmul(adjacency, current) - previous


class Chebyshev(Network):
    def __init__(self, model: chebyshev.Chebyshev, weights: list[Tensor], dropout: float) -> None:
        layers = [ChebyshevLayer(weight, dropout, model.order) for weight in weights]
        super().__init__(layers, model.activation)
