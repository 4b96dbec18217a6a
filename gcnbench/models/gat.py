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
from gcnbench.models.model import Model, Parameter, Propagation, Widths


@dataclass(frozen=True)
class GAT(Model):
    heads: Annotated[int, Key("Heads of each hidden layer", ge=1)] = 8
    head_dropout: Annotated[
        bool,
        Key("Each head has its own input mask, and messages are dropped too"),
    ] = False
    bias: Annotated[bool, Key("Biases for the scores and the output")] = False

    module = "gcnbench.models.modules.gat:GAT"
    formula = "gcnbench.models.reference.formulas:gat"
    propagation = Propagation("attention", 1.0, weighted=False)
    own_bias = True

    def __post_init__(self) -> None:
        if self.head_dropout:
            self.refuse("with model.head_dropout=true a layer has no one input to map", "skip")

    def hidden_width(self, hidden: int) -> int:
        return -(-hidden // self.heads) * self.heads

    def parameters(self, widths: Widths) -> list[Parameter]:
        found = []
        for layer, (inputs, outputs) in enumerate(widths.pairs()):
            heads = self.heads if self.head or layer < widths.layers - 1 else 1
            width = outputs // heads
            scores = Parameter((heads, width), layer, width + 1)
            found += [Parameter((inputs, outputs), layer, inputs + width), scores, scores]
            if self.bias:
                found += [Parameter((size,), layer, start=0.0) for size in (heads, outputs)]
        return found
