"""H' = relu(Σ_k T_k(L) dropout(H) W_k), for k = 0 … K"""

from typing import Any

from torch import Tensor

from gcnbench.models import chebyshev
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.sparse import Matrix, at_rows, hops_of, matmul, targets_of


class ChebyshevLayer(Layer):
    """Its weight is [W_0 … W_K]."""

    def __init__(self, weight: Tensor, dropout: float, order: int) -> None:
        super().__init__(weight, dropout)
        self.hops = order

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        first, *terms = z.chunk(self.hops + 1, dim=1)
        # Clenshaw's recurrence: K products, each only as wide as the output.
        previous: Any = 0
        current, (*blocks, last) = terms.pop(), hops_of(adjacency, self.hops)
        for term, block in zip(reversed(terms), blocks, strict=True):
            term, previous = _own(term, block), _own(previous, block)
            current, previous = term + 2 * matmul(block, current) - previous, current
        return _own(first, last) + matmul(last, current) - _own(previous, last)


def _own(x: Any, block: Matrix) -> Any:
    return at_rows(x, targets_of(block)) if isinstance(x, Tensor) else x


class Chebyshev(Network):
    takes_targets = True

    def __init__(self, model: chebyshev.Chebyshev, weights: list[Tensor], dropout: float) -> None:
        layers = [ChebyshevLayer(weight, dropout, model.order) for weight in weights]
        super().__init__(layers, model.activation)
