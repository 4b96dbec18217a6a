"""The first-order term alone: table 3 of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = relu(S dropout(H) W),   S = D^-1/2 A D^-1/2

H is nodes x inputs and W is inputs x outputs.
"""

from dataclasses import dataclass

from gcnbench.models.model import Model
from gcnbench.models.operations import Propagation


@dataclass(frozen=True)
class FirstOrderTerm(Model):
    propagation = Propagation("symmetric")
