"""The first-order model: equation 6 of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = relu(Z W0 + S Z W1),   Z = dropout(H),   S = D^-1/2 A D^-1/2

H is nodes x inputs. A layer's weight is [W0 W1], inputs x 2 outputs.
"""

from dataclasses import dataclass

from gcnbench.models.model import Model
from gcnbench.models.operators import LayerOperators, Propagation, Tensor


@dataclass(frozen=True)
class FirstOrder(Model):
    propagation = Propagation("symmetric")
    branches = 2

    def layer(self, ops: LayerOperators, hidden: Tensor | None, *weights: Tensor) -> Tensor:
        own, neighbours = ops.multiply(hidden, *weights).chunk(2, dim=1)
        gathered = ops.propagate(neighbours)
        # In a mini-batch, the layer's targets are the first of its inputs.
        return gathered + (own if len(own) == len(gathered) else own[: len(gathered)])
