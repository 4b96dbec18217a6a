"""The single-parameter model: equation 7 of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = relu((I + S) dropout(H) W),   S = D^-1/2 A D^-1/2

H is nodes x inputs and W is inputs x outputs.
"""

from dataclasses import dataclass

from gcnbench.models.layers import Layer
from gcnbench.models.model import Model
from gcnbench.models.operations import Propagation, Value, add, aggregate, multiply


@dataclass(frozen=True)
class SingleParameter(Model):
    propagation = Propagation("symmetric")

    def convolve(self, layer: Layer, h: Value) -> Value:
        z = multiply(h, layer.matrix("weight"))
        return add(aggregate(z, self.propagation), z)
