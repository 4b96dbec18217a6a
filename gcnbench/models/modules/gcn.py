"""H' = relu(Â dropout(H) W), with the variants of `gcnbench.models.gcn`."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from gcnbench.models import gcn
from gcnbench.models.model import Model
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.dropout import DropEdge
from gcnbench.models.torch_parts.sparse import Matrix, at_rows, matmul, targets_of


class GCN(Network):
    """It is handed Â, or else A if Â changes from epoch to epoch."""

    def __init__(self, model: gcn.GCN, weights: list[Tensor], dropout: float) -> None:
        matrices = weights[:-1] if model.learn_self_loop else weights
        layers = [Layer(weight, dropout) for weight in matrices]
        for layer in [] if model.inner_dropout else layers[1 : None if model.head else -1]:
            layer.keep_input()
        super().__init__(layers, model.activation)
        self.residual = model.residual
        self.renormalisation = None
        if model.learn_self_loop or model.drop_edge:
            self_loop = weights[-1] if model.learn_self_loop else model.self_loop
            self.renormalisation = Renormalisation(self_loop, model.drop_edge)
        self.takes_targets = not model.drop_edge

    def forward(self, x: Any, adjacency: Any) -> Tensor:
        if self.renormalisation:
            adjacency = self.renormalisation(adjacency)
        return super().forward(x, adjacency)

    def precompute(self, x: Matrix, adjacency: Any) -> Matrix:
        if self.renormalisation and self.renormalisation.drop_edge.p and not self.inference:
            self.renormalisation.drop_edge.precompute(adjacency)
        return x

    def tune(self, x: Matrix, adjacency: Any) -> Matrix:
        super().tune(x, adjacency)
        if self.renormalisation:  # nothing can be computed once
            self.reorders = True
            for layer in self.layers[1:]:
                layer.aggregates_first = layer.weight.shape[0] < layer.weight.shape[1]
            return x
        return self.order_products(x, adjacency)

    def narrow(self, adjacency: Any, order: Tensor) -> None:
        if self.renormalisation:
            self.renormalisation.degrees, self.renormalisation.order = _degrees(adjacency), order


class Renormalisation(nn.Module):
    """Turns A into Â = D^-1/2 (A + λI) D^-1/2, after dropping a share of its edges."""

    # For blocks of A, which do not show every degree: those of A, and the nodes of their rows.
    degrees: Tensor
    order: Tensor

    def __init__(self, self_loop: Tensor | float, drop_edge: float) -> None:
        """A tensor is the logarithm of λ, and is learnt."""
        super().__init__()
        self.self_loop = nn.Parameter(self_loop) if isinstance(self_loop, Tensor) else self_loop
        self.drop_edge = DropEdge(drop_edge)

    def forward(self, adjacency: Any) -> Any:
        adjacency, in_blocks = self.drop_edge(adjacency), isinstance(adjacency, list)
        loop = self.self_loop.exp() if isinstance(self.self_loop, Tensor) else self.self_loop
        degrees = (self.degrees if in_blocks else _degrees(adjacency)) + loop
        scale = degrees.masked_fill(degrees == 0, math.inf).rsqrt()
        if not in_blocks:
            return Renormalised(adjacency, loop, scale, scale)
        nearest = scale.index_select(0, self.order)
        return [Renormalised(block, loop, scale, nearest) for block in adjacency]


def _degrees(adjacency: Any) -> Tensor:
    ones = torch.ones(adjacency.shape[1], 1, device=adjacency.device, dtype=torch.float32)
    return matmul(adjacency, ones).float()


class Renormalised:
    """Â as products with A and scalings of rows, so the gradient of λ needs nothing N x N."""

    def __init__(
        self, adjacency: Matrix, loop: Tensor | float, scale: Tensor, nearest: Tensor
    ) -> None:
        """`nearest` is `scale` in the order of an x that lacks rows."""
        self.adjacency, self.loop, self.scale, self.nearest = adjacency, loop, scale, nearest
        self.targets = targets_of(adjacency)

    def __matmul__(self, x: Tensor) -> Tensor:
        scale = self.scale if len(x) == len(self.scale) else self.nearest[: len(x)]
        scaled = scale * x
        summed = matmul(self.adjacency, scaled) + self.loop * at_rows(scaled, self.targets)
        return (at_rows(scale, self.targets) * summed).to(x.dtype)


class PlainGCN(Network):
    """No variants, on whichever matrix or mini-batch it is handed."""

    takes_targets = True

    def __init__(self, model: Model, weights: list[Tensor], dropout: float) -> None:
        super().__init__([Layer(weight, dropout) for weight in weights], model.activation)

    def tune(self, x: Matrix, adjacency: Any) -> Matrix:
        super().tune(x, adjacency)
        return x if adjacency is None else self.order_products(x, adjacency)
