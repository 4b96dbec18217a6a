"""The graph isomorphism network (Xu et al. 2019, arXiv:1810.00826).

    H' = relu(relu((A + (1 + ε) I) dropout(H) W1) W2)

H is nodes x inputs, W1 is inputs x hidden and W2 is hidden x outputs. ε is fixed, as in the
paper's GIN-0; there is no batch normalisation, and edge weights play no part.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.models.model import Model, Parameter, Propagation, Widths


@dataclass(frozen=True)
class GIN(Model):
    epsilon: Annotated[float, Key("ε, by which a node outweighs a neighbour", ge=-1, le=1e6)] = 0.0

    module = "gcnbench.models.modules.gin:GIN"
    formula = "gcnbench.models.reference.formulas:gin"

    @property
    def propagation(self) -> Propagation:
        return Propagation("sum", 1 + self.epsilon, weighted=False)

    def parameters(self, widths: Widths) -> list[Parameter]:
        return [
            Parameter(shape, layer, sum(shape))
            for layer, (inputs, outputs) in enumerate(widths.pairs())
            for shape in ((inputs, widths.hidden), (widths.hidden, outputs))
        ]
