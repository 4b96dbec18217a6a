"""Chebyshev filters (Defferrard et al. 2016, arXiv:1606.09375), as in Kipf & Welling's table 3.

    H' = relu(Σ_k T_k(L) dropout(H) W_k),   k = 0 … K,   L = -D^-1/2 A D^-1/2

L is the normalised Laplacian rescaled to [-1, 1], taking 2 for its largest eigenvalue. H is
nodes x inputs. A layer's weight is [W_0 … W_K], inputs x (K + 1) outputs.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.models.model import Model, Propagation


@dataclass(frozen=True)
class Chebyshev(Model):
    order: Annotated[int, Key("K, the highest power of the Laplacian", ge=1, le=100)] = 2

    module = "gcnbench.models.modules.chebyshev:Chebyshev"
    formula = "gcnbench.models.reference.formulas:chebyshev"
    propagation = Propagation("laplacian")

    @property
    def branches(self) -> int:
        return self.order + 1
