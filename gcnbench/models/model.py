"""What a model is, apart from any engine: its keys, its matrix and the shapes of its weights."""

from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Literal, NamedTuple, Self

Activation = Literal["relu", "tanh", "none"]


class Propagation(NamedTuple):
    """A model's one matrix, from B = A + self_loop I and its degrees D. 1/0 counts as 0.

    symmetric: D^-1/2 B D^-1/2      laplacian: -D^-1/2 B D^-1/2      mean: D^-1 B
    sum: B      attention: the edges where B has entries      none: no graph at all
    """

    kind: Literal["symmetric", "laplacian", "mean", "sum", "attention", "none"]
    self_loop: float = 0.0
    weighted: bool = True  # if not, every edge counts 1


RENORMALISED = Propagation("symmetric", 1.0)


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

    # Named and not imported, since both need torch.
    module: ClassVar[str]  # the `torch.nn.Module` that the torch engines train
    formula: ClassVar[str]  # the same model in float64, which they are checked against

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
