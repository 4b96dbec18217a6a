"""The multi-layer perceptron: table 3 of Kipf & Welling 2017 (arXiv:1609.02907), with no graph.

    H' = relu(dropout(H) W)

H is nodes x inputs and W is inputs x outputs.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.models.model import Activation, Model, Propagation


@dataclass(frozen=True)
class MLP(Model):
    activation: Annotated[Activation, Key("Between the layers")] = "relu"

    module = "gcnbench.models.modules.mlp:MLP"
    formula = "gcnbench.models.reference.formulas:mlp"
    propagation = Propagation("none")
