"""The karate club's network: appendix A of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = tanh(Â dropout(H) W),   logits = H C

The last of the convolutions has two outputs, which can be drawn, and C is 2 x classes.
"""

from dataclasses import dataclass

from gcnbench.models.layers import Layer
from gcnbench.models.model import Activation, Model
from gcnbench.models.operations import Parameter, Value, activate, aggregate, multiply


@dataclass(frozen=True)
class Embedder(Model):
    activation: Activation = "tanh"

    def __post_init__(self) -> None:
        self.refuse("the karate club's network is fixed", "bias", "norm", "skip", "head")

    def convolve(self, layer: Layer, h: Value) -> Value:
        if layer.is_hidden:
            return super().convolve(layer, h)
        z = aggregate(multiply(h, layer.matrix("weight", h.width, 2)), self.propagation)
        classifier = Parameter((2, layer.outputs), None, 2 + layer.outputs, role="classifier")
        return multiply(activate(z, "tanh"), layer.parameters.add(classifier))
