"""The first-order model: equation 6 of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = relu(Z W0 + S Z W1),   Z = dropout(H),   S = D^-1/2 A D^-1/2

H is nodes x inputs. A layer's weight is [W0 W1], inputs x 2 outputs.
"""

from dataclasses import dataclass

from gcnbench.models.layers import Layer
from gcnbench.models.model import Model
from gcnbench.models.operations import Propagation, Value, add, aggregate, multiply


@dataclass(frozen=True)
class FirstOrder(Model):
    propagation = Propagation("symmetric")
    branches = 2

    def convolve(self, layer: Layer, h: Value) -> Value:
        own, neighbours = (multiply(h, weight) for weight in layer.matrices("weight", 2))
        return add(aggregate(neighbours, self.propagation), own)
