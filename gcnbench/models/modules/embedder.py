"""A tanh GCN that ends in two dimensions, under a linear classifier."""

from torch import Tensor

from gcnbench.models.model import Model
from gcnbench.models.modules.mlp import LinearLayer
from gcnbench.models.modules.network import Layer, Network


class Embedder(Network):
    takes_targets = True

    def __init__(self, model: Model, weights: list[Tensor], dropout: float) -> None:
        *convolutions, classifier = weights
        layers = [Layer(weight, dropout) for weight in convolutions]
        super().__init__([*layers, LinearLayer(classifier, 0.0)], model.activation)

    @property
    def convolutions(self) -> int:
        return len(self.layers) - 1
