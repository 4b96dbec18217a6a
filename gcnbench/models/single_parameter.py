"""The single-parameter model: equation 7 of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = relu((I + S) dropout(H) W),   S = D^-1/2 A D^-1/2

H is nodes x inputs and W is inputs x outputs.
"""

from dataclasses import dataclass

from gcnbench.models.model import Model, Propagation


@dataclass(frozen=True)
class SingleParameter(Model):
    module = "gcnbench.models.modules.single_parameter:SingleParameter"
    formula = "gcnbench.models.reference.formulas:single_parameter"
    propagation = Propagation("symmetric")
