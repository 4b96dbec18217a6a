"""Simple graph convolution (Wu et al. 2019, arXiv:1902.07153).

    logits = dropout(Â^K X) W,   K = model.layers

X is nodes x features and W is features x classes. Â^K X is dense and made once, as set-up. For
identity features it would be N x N, so each epoch computes Â^K (dropout(I) W) instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from gcnbench.models.model import Model, Parameter, Widths
from gcnbench.models.operators import Operators, Tensor


@dataclass(frozen=True)
class SGC(Model):
    hops: int = 2

    def with_layers(self, layers: int) -> Self:
        return replace(self, hops=layers)

    def parameters(self, widths: Widths) -> list[Parameter]:
        return super().parameters(widths._replace(layers=1))

    def prepare(self, ops: Operators) -> None:
        if ops.features is not None:
            ops.smooth_features(self.hops)

    def forward(self, ops: Operators, weights: Sequence[Tensor]) -> Tensor:
        logits = ops.multiply(None, *weights)
        for _ in range(self.hops if ops.features is None else 0):
            logits = ops.propagate(logits)
        return logits
