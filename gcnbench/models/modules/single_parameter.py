"""H' = relu((I + S) dropout(H) W)"""

from torch import Tensor

from gcnbench.models.model import Model
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.sparse import Matrix, at_rows, matmul, targets_of


class SingleParameterLayer(Layer):
    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        return at_rows(z, targets_of(adjacency)) + matmul(adjacency, z)


class SingleParameter(Network):
    takes_targets = True

    def __init__(self, model: Model, weights: list[Tensor], dropout: float) -> None:
        layers = [SingleParameterLayer(weight, dropout) for weight in weights]
        super().__init__(layers, model.activation)
