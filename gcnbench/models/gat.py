"""The graph attention network (Veličković et al. 2018, arXiv:1710.10903).

    z = dropout(H) W,   a_i = softmax_j(leaky_relu(r · z_i + s · z_j)),   j next to i, or i itself
    h'_i = elu(Σ_j dropout(a_ij) z_j), for each head, side by side

H is nodes x inputs, W is inputs x (heads x width), and s and r are heads x width. The heads share
`model.hidden` units, rounded up; a layer that gives the classes has one. Edge weights play no part.
`head_dropout` follows the authors' code: each head draws its own mask for H, and the z_j that
are summed are dropped too. So does `bias`: one for each head's scores, and one for each output.
"""

from dataclasses import dataclass
from typing import Annotated

from gcnbench.base.keys import Key
from gcnbench.models.layers import Layer
from gcnbench.models.model import Model
from gcnbench.models.operations import Propagation, Value, activate, add, attend, join, multiply


@dataclass(frozen=True)
class GAT(Model):
    heads: Annotated[int, Key("Heads of each hidden layer", ge=1)] = 8
    head_dropout: Annotated[
        bool,
        Key("Each head has its own input mask, and messages are dropped too"),
    ] = False
    bias: Annotated[bool, Key("Biases for the scores and the output")] = False

    propagation = Propagation("attention", 1.0, weighted=False)
    own_bias = True

    def __post_init__(self) -> None:
        if self.head_dropout:
            self.refuse("with model.head_dropout=true a layer has no one input to map", "skip")

    def hidden_width(self, hidden: int) -> int:
        return -(-hidden // self.heads) * self.heads

    def convolve(self, layer: Layer, h: Value) -> Value:
        heads = self.heads if layer.is_hidden else 1
        width = layer.outputs // heads
        weight = layer.matrix("weight", fans=h.width + width)
        vectors = [layer.matrix(r, heads, width, fans=width + 1) for r in ("sending", "receiving")]
        score_bias = layer.vector("score bias", heads) if self.bias else None
        if self.head_dropout:
            z = join(*(multiply(self.dropped(layer), own) for own in weight.split(heads)))
        else:
            z = multiply(h, weight)
        z = attend(z, vectors[0], vectors[1], score_bias, self.head_dropout)
        return add(z, bias=layer.vector("bias") if self.bias else None)

    def activated(self, z: Value) -> Value:
        return activate(z, "elu")
