"""What the models share. A model holds its options; the engine holds its weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple, Self

from gcnbench.models.operators import RENORMALISED, LayerOperators, Operators, Propagation, Tensor

Activation = Literal["relu", "tanh", "none"]


class Widths(NamedTuple):
    inputs: int
    hidden: int
    classes: int
    layers: int

    def pairs(self) -> list[tuple[int, int]]:
        """The inputs and outputs of each layer."""
        return list(pairwise([self.inputs, *[self.hidden] * (self.layers - 1), self.classes]))


class Parameter(NamedTuple):
    shape: tuple[int, ...]
    layer: int | None  # None belongs to no layer, and gets no weight decay
    fans: int = 0  # inputs plus outputs, for Glorot's bound
    start: float | None = None  # a constant in place of Glorot's values


@dataclass(frozen=True)
class Model:
    """A stack of equal layers, with an activation between them and no bias."""

    activation: Activation = "relu"

    @property
    def weights_per_layer(self) -> int:
        return 1

    @property
    def propagation(self) -> Propagation:
        return RENORMALISED

    @property
    def branches(self) -> int:
        """How many inputs x outputs matrices stand side by side in a layer's weight."""
        return 1

    @property
    def check_nodes(self) -> int:
        """The size of the check's graph. The reference's matrices are dense."""
        return 211

    def for_check(self, nodes: int) -> Self:
        """The model as the check trains it, on a graph of that size."""
        return self

    def with_layers(self, layers: int) -> Self:
        """For a model whose weights do not show its depth."""
        return self

    def parameters(self, widths: Widths) -> list[Parameter]:
        return [
            Parameter((inputs, self.branches * outputs), layer, inputs + outputs)
            for layer, (inputs, outputs) in enumerate(widths.pairs())
        ]

    def prepare(self, ops: Operators) -> None:
        """Work that is done once, and counts as set-up."""

    def layer(self, ops: Any, hidden: Tensor | None, *weights: Tensor) -> Tensor:
        return ops.propagate(ops.multiply(hidden, *weights))

    def activate(self, ops: LayerOperators, hidden: Tensor) -> Tensor:
        if self.activation == "relu":
            return ops.relu(hidden)
        return hidden.tanh() if self.activation == "tanh" else hidden

    def forward(self, ops: Any, weights: Sequence[Tensor]) -> Tensor:
        """The logits."""
        hidden, step = None, self.weights_per_layer
        for start in range(0, len(weights), step):
            inputs = self.activate(ops, hidden) if start else None
            hidden = self.layer(ops, inputs, *weights[start : start + step])
        return hidden
