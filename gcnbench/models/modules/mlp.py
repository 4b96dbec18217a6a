"""H' = relu(dropout(H) W)"""

from torch import Tensor

from gcnbench.models.model import Model
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.sparse import Matrix


class LinearLayer(Layer):
    hops = 0

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        return z


class MLP(Network):
    takes_targets = True

    def __init__(self, model: Model, weights: list[Tensor], dropout: float) -> None:
        super().__init__([LinearLayer(weight, dropout) for weight in weights], model.activation)
