"""The multi-layer perceptron: table 3 of Kipf & Welling 2017 (arXiv:1609.02907), with no graph.

    H' = relu(dropout(H) W)

H is nodes x inputs and W is inputs x outputs.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.models.layers import Layer
from gcnbench.models.model import Activation, Model
from gcnbench.models.operations import Propagation, Value, multiply


@dataclass(frozen=True)
class MLP(Model):
    activation: Annotated[Activation, Key("Between the layers")] = "relu"

    propagation = Propagation("none")

    def convolve(self, layer: Layer, h: Value) -> Value:
        return multiply(h, layer.matrix("weight"))
