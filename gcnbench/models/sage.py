"""GraphSAGE with the mean aggregator, full-batch (Hamilton et al. 2017, arXiv:1706.02216).

    H' = relu(Z W0 + D^-1 A Z W1),   Z = dropout(H)

H is nodes x inputs. A layer's weight is [W0 W1], inputs x 2 outputs. Edge weights play no part.
"""

from dataclasses import dataclass

from gcnbench.models.first_order import FirstOrder
from gcnbench.models.operations import Propagation


@dataclass(frozen=True)
class Sage(FirstOrder):
    propagation = Propagation("mean", weighted=False)
