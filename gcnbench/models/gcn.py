"""The graph convolutional network (Kipf & Welling 2017, arXiv:1609.02907).

    H' = relu(Â dropout(H) W),   Â = D^-1/2 (A + λI) D^-1/2

H is nodes x inputs and W is inputs x outputs. There is no ReLU after the last layer.
`residual` adds H to the output of each hidden-to-hidden layer (their appendix B). `drop_edge`
leaves out a share of A in each epoch and renormalises (Rong et al. 2020, arXiv:1907.10903).
"""

import math
from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.errors import UsageError
from gcnbench.base.keys import Key
from gcnbench.models.layers import Layer
from gcnbench.models.model import Activation, Model
from gcnbench.models.operations import Parameter, Propagation, Value, add, aggregate, multiply


@dataclass(frozen=True)
class GCN(Model):
    activation: Annotated[Activation, Key("Between the layers")] = "relu"
    self_loop: Annotated[float, Key("λ, the weight of the self-loops", ge=0, le=1e6)] = 1.0
    learn_self_loop: Annotated[bool, Key("Learn λ, starting from `model.self_loop`")] = False
    residual: Annotated[bool, Key("Add each hidden-to-hidden layer's input to its output")] = False
    drop_edge: Annotated[float, Key("The share of edges left out in each epoch", ge=0, lt=1)] = 0.0
    inner_dropout: Annotated[bool, Key("If false, only the first and last layers have dropout")] = (
        True
    )

    def __post_init__(self) -> None:
        if 0 < self.self_loop < 1e-6:
            raise UsageError(f"model.self_loop={self.self_loop}: give 0, or 1e-6 to 1e6")
        if self.learn_self_loop and not self.self_loop:
            raise UsageError(
                f"model.self_loop={self.self_loop}: a learnt weight has to start above 0"
            )

    @property
    def check_nodes(self) -> int:
        """The plain GCN has a sparse reference: several tiles a thread, and a ragged last one."""
        return 1213 if self == PLAIN_GCN else super().check_nodes

    @property
    def propagation(self) -> Propagation:
        if self.learn_self_loop or self.drop_edge:  # Â changes, so it is never stored
            return Propagation("sum")
        return Propagation("symmetric", self.self_loop)

    @property
    def has_fixed_edges(self) -> bool:
        return not self.drop_edge

    def layer(self, layer: Layer) -> Value:
        out = super().layer(layer)
        return add(out, layer.x) if self.residual and _is_inner(layer) else out

    def dropped(self, layer: Layer) -> Value:
        return layer.x if _is_inner(layer) and not self.inner_dropout else super().dropped(layer)

    def convolve(self, layer: Layer, h: Value) -> Value:
        learnt = None
        if self.learn_self_loop:  # as its logarithm, which keeps λ and every degree positive
            own = Parameter((1,), None, start=math.log(self.self_loop), role="self-loop")
            learnt = layer.parameters.shared(own, layer.widths.layers)
        z = multiply(h, layer.matrix("weight"))
        return aggregate(z, Propagation("symmetric", self.self_loop), learnt)


def _is_inner(layer: Layer) -> bool:
    """Whether it leads from a hidden layer to another."""
    return layer.depth > 0 and layer.is_hidden


PLAIN_GCN = GCN()
