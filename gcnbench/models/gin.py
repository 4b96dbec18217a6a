"""The graph isomorphism network (Xu et al. 2019, arXiv:1810.00826).

    H' = relu(relu((A + (1 + ε) I) dropout(H) W1) W2)

H is nodes x inputs, W1 is inputs x hidden and W2 is hidden x outputs. ε is fixed, as in the
paper's GIN-0; there is no batch normalisation, and edge weights play no part.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.models.layers import Layer
from gcnbench.models.model import Model
from gcnbench.models.operations import Propagation, Value, activate, aggregate, multiply


@dataclass(frozen=True)
class GIN(Model):
    epsilon: Annotated[float, Key("ε, by which a node outweighs a neighbour", ge=-1, le=1e6)] = 0.0

    @property
    def propagation(self) -> Propagation:
        return Propagation("sum", 1 + self.epsilon, weighted=False)

    def convolve(self, layer: Layer, h: Value) -> Value:
        hidden = layer.widths.hidden
        z = aggregate(multiply(h, layer.matrix("first", h.width, hidden)), self.propagation)
        return multiply(activate(z, "relu"), layer.matrix("second", hidden, layer.outputs))
