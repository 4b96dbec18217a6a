"""H' = relu(Z W0 + S Z W1) with Z = dropout(H): GraphSAGE, where S takes the neighbours' mean."""

from torch import Tensor

from gcnbench.models.model import Model
from gcnbench.nn.models.network import Layer, Network
from gcnbench.nn.sparse import Matrix


class SageLayer(Layer):
    """Its weight is [W0 W1], so that one product gives both terms."""

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        own, neighbours = z.chunk(2, dim=1)
        gathered = adjacency @ neighbours
        # In a mini-batch, the layer's targets are the first of its inputs.
        return gathered + (own if len(own) == len(gathered) else own[: len(gathered)])


class Sage(Network):
    def __init__(self, model: Model, weights: list[Tensor], dropout: float) -> None:
        super().__init__([SageLayer(weight, dropout) for weight in weights], model.activation)
