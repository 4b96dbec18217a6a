"""Simple graph convolution (Wu et al. 2019, arXiv:1902.07153).

    logits = dropout(Â^K X) W,   K = model.layers

X is nodes x features and W is features x classes. Â^K X is dense and made once, as set-up. For
identity features it would be N x N, so each epoch computes Â^K (dropout(I) W) instead.
"""

from dataclasses import dataclass, replace
from typing import Self

from gcnbench.models.layers import Layer, Network, Widths
from gcnbench.models.model import Model
from gcnbench.models.operations import Input, Value, aggregate, drop, multiply


@dataclass(frozen=True)
class SGC(Model):
    hops: int = 2

    def __post_init__(self) -> None:
        self.refuse("model=sgc has no hidden layer", "norm", "skip", "head")

    def with_layers(self, layers: int) -> Self:
        return replace(self, hops=layers)

    def describe(self, features: Input, widths: Widths) -> Network:
        return super().describe(features, widths._replace(layers=1))

    def convolve(self, layer: Layer, h: Value) -> Value:
        if isinstance(layer.x, Input) and layer.x.form == "identity":
            return self._smoothed(multiply(h, layer.matrix("weight")))
        x = self._smoothed(layer.x)
        return multiply(drop(x) if self.input_dropout else x, layer.matrix("weight"))

    def _smoothed(self, x: Value) -> Value:
        for _ in range(self.hops):
            x = aggregate(x, self.propagation)
        return x
