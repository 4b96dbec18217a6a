"""Chebyshev filters (Defferrard et al. 2016, arXiv:1606.09375), as in Kipf & Welling's table 3.

    H' = relu(Σ_k T_k(L) dropout(H) W_k),   k = 0 … K,   L = -D^-1/2 A D^-1/2

L is the normalised Laplacian rescaled to [-1, 1], taking 2 for its largest eigenvalue. H is
nodes x inputs. A layer's weight is [W_0 … W_K], inputs x (K + 1) outputs.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.models.layers import Layer
from gcnbench.models.model import Model
from gcnbench.models.operations import Propagation, Value, add, aggregate, multiply


@dataclass(frozen=True)
class Chebyshev(Model):
    order: Annotated[int, Key("K, the highest power of the Laplacian", ge=1, le=100)] = 2

    propagation = Propagation("laplacian")

    @property
    def branches(self) -> int:
        return self.order + 1

    def convolve(self, layer: Layer, h: Value) -> Value:
        """Clenshaw's recurrence: K aggregations, each only as wide as the output."""
        *terms, current = (multiply(h, w) for w in layer.matrices("weight", self.order + 1))
        before: list[Value] = []
        for k in reversed(range(self.order)):
            scales = [2 if k else 1, 1, *[-1] * len(before)]
            summed = aggregate(current, self.propagation), terms[k], *before
            current, before = add(*summed, scales=scales), [current]
        return current
