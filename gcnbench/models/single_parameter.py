"""The single-parameter model: equation 7 of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = relu((I + S) dropout(H) W),   S = D^-1/2 A D^-1/2

H is nodes x inputs and W is inputs x outputs.
"""

from dataclasses import dataclass

from gcnbench.models.model import Model
from gcnbench.models.operators import LayerOperators, Propagation, Tensor


@dataclass(frozen=True)
class SingleParameter(Model):
    propagation = Propagation("symmetric")

    def layer(self, ops: LayerOperators, hidden: Tensor | None, *weights: Tensor) -> Tensor:
        z = ops.multiply(hidden, *weights)
        return z + ops.propagate(z)
