"""The first-order model: equation 6 of Kipf & Welling 2017 (arXiv:1609.02907).

    H' = relu(Z W0 + S Z W1),   Z = dropout(H),   S = D^-1/2 A D^-1/2

H is nodes x inputs. A layer's weight is [W0 W1], inputs x 2 outputs.
"""

from dataclasses import dataclass

from gcnbench.models.model import Model, Propagation


@dataclass(frozen=True)
class FirstOrder(Model):
    module = "gcnbench.models.modules.sage:Sage"
    formula = "gcnbench.models.reference.formulas:first_order"
    propagation = Propagation("symmetric")
    branches = 2
