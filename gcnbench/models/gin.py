"""The graph isomorphism network (Xu et al. 2019, arXiv:1810.00826).

    H' = relu(relu((A + (1 + ε) I) dropout(H) W1) W2)

H is nodes x inputs, W1 is inputs x hidden and W2 is hidden x outputs. ε is fixed, as in the
paper's GIN-0; there is no batch normalisation, and edge weights play no part.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.keys import Key
from gcnbench.models.model import Model, Parameter, Widths
from gcnbench.models.operators import LayerOperators, Propagation, Tensor


@dataclass(frozen=True)
class GIN(Model):
    epsilon: Annotated[
        float, Key("ε, by which a node outweighs a neighbour", ge=-1, le=1e6, always_in_id=True)
    ] = 0.0

    weights_per_layer = 2

    @property
    def propagation(self) -> Propagation:
        return Propagation("sum", 1 + self.epsilon, weighted=False)

    def parameters(self, widths: Widths) -> list[Parameter]:
        return [
            Parameter(shape, layer, sum(shape))
            for layer, (inputs, outputs) in enumerate(widths.pairs())
            for shape in ((inputs, widths.hidden), (widths.hidden, outputs))
        ]

    def layer(self, ops: LayerOperators, hidden: Tensor | None, *weights: Tensor) -> Tensor:
        first, second = weights
        return ops.relu(ops.propagate(ops.multiply(hidden, first))) @ second
