"""H' = relu(Z W0 + S Z W1) with Z = dropout(H): GraphSAGE, where S takes the neighbours' mean."""

from typing import Any

from torch import Tensor

from gcnbench.models.model import Model
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.sparse import Aggregated, Matrix, at_targets, matmul


class SageLayer(Layer):
    """Its weight is [W0 W1], so that one product gives both terms."""

    apart = False  # two products, of which the epilogue adds Z W0 in place

    def forward(self, h: Matrix, adjacency: Matrix) -> Tensor:
        if self.apart:
            return self.convolve(h, adjacency, self.weight.chunk(2, dim=1)[1])
        return self.aggregate(matmul(h, self.weight), adjacency)

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        if self.apart:
            return matmul(adjacency, z)
        own, neighbours = z.chunk(2, dim=1)
        gathered = matmul(adjacency, neighbours)
        return gathered + at_targets(own, adjacency, len(gathered))

    def deferred(self) -> tuple[None, Tensor | None]:
        return None, self.weight.chunk(2, dim=1)[0] if self.apart else None


class Sage(Network):
    takes_targets = True

    def __init__(self, model: Model, weights: list[Tensor], dropout: float) -> None:
        super().__init__([SageLayer(weight, dropout) for weight in weights], model.activation)

    def widths(self, layer: Layer) -> tuple[int, int]:
        return layer.weight.shape[0], layer.weight.shape[1] // 2

    def reorder(self, depth: int, rows: int, columns: int, entries: int) -> None:
        super().reorder(depth, rows, columns, entries)
        self.layers[depth].apart |= self.layers[depth].trains_first

    def tune(self, x: Matrix, adjacency: Any) -> Matrix:
        super().tune(x, adjacency)
        if adjacency is None:  # mini-batches
            return x
        x = self.order_products(x, adjacency, keep_features=True)
        for depth, layer in enumerate(self.layers):
            inputs, outputs = self.widths(layer)
            # One product is better where its result is narrow, and for features that are not dense.
            wide = inputs < 2 * outputs
            layer.apart = wide if depth else layer.aggregates_first or isinstance(x, Aggregated)
        return x
