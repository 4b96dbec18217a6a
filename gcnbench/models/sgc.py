"""Simple graph convolution (Wu et al. 2019, arXiv:1902.07153).

    logits = dropout(Â^K X) W,   K = model.layers

X is nodes x features and W is features x classes. Â^K X is dense and made once, as set-up. For
identity features it would be N x N, so each epoch computes Â^K (dropout(I) W) instead.
"""

from dataclasses import dataclass, replace
from typing import Self

from gcnbench.models.model import Model, Parameter, Widths


@dataclass(frozen=True)
class SGC(Model):
    hops: int = 2

    module = "gcnbench.models.modules.sgc:SGC"
    formula = "gcnbench.models.reference.formulas:sgc"

    def __post_init__(self) -> None:
        self.refuse("model=sgc has no hidden layer", "norm", "skip", "head")

    def with_layers(self, layers: int) -> Self:
        return replace(self, hops=layers)

    def all_parameters(self, widths: Widths) -> list[Parameter]:
        return super().all_parameters(widths._replace(layers=1))
