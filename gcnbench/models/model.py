"""What a model is, apart from any engine: its keys, its matrix and the shapes of its weights."""

from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from gcnbench.base.errors import UsageError
from gcnbench.base.keys import Key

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
    name: str = ""  # as saved; `Model.all_parameters` numbers those that have none


@dataclass(frozen=True)
class Model:
    """A stack of equal layers. A hidden one is convolution + bias + skip, norm and activation.

    Dropout acts on each layer's input, and on the head's. The skip maps that same dropped input.
    """

    activation: Activation = "relu"
    _: KW_ONLY
    bias: Annotated[bool, Key("A bias after each convolution and the head")] = False
    norm: Annotated[
        Literal["batch", "layer"] | None, Key("`batch` or `layer` norm before each activation")
    ] = None
    input_dropout: Annotated[bool, Key("If false, the features are not dropped")] = True
    skip: Annotated[
        bool, Key("Add a learnt linear map of each hidden layer's input to its convolution")
    ] = False
    head: Annotated[
        bool, Key("All convolutions are hidden layers, and a linear layer gives the classes")
    ] = False

    # Named and not imported, since both need torch.
    module: ClassVar[str]  # the `torch.nn.Module` that the torch engines train
    formula: ClassVar[str]  # the same model in float64, which they are checked against
    own_bias: ClassVar[bool] = False  # `parameters` holds the convolutions' biases

    def refuse(self, reason: str, *options: str) -> None:
        """For `__post_init__`: those of the options that are set make no sense."""
        for option in options:
            if value := getattr(self, option):
                raise UsageError(f"model.{option}={str(value).lower()}: {reason}; leave it out")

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

    def hidden_width(self, hidden: int) -> int:
        """Of a hidden layer's output, given `model.hidden`."""
        return hidden

    def all_parameters(self, widths: Widths) -> list[Parameter]:
        """The convolutions' own as `weight_k`, and after them those that the options add."""
        hidden, classes = self.hidden_width(widths.hidden), widths.classes
        widths = widths._replace(hidden=hidden, classes=hidden if self.head else classes)
        found = [p._replace(name=f"weight_{k}") for k, p in enumerate(self.parameters(widths))]

        def matrix(name: str, layer: int, *shape: int) -> None:
            found.append(Parameter(shape, layer, sum(shape), name=name))

        def vector(name: str, layer: int, size: int, start: float) -> None:
            found.append(Parameter((size,), layer, start=start, name=name))

        for layer, (inputs, outputs) in enumerate(widths.pairs()):
            is_hidden = self.head or layer < widths.layers - 1
            if self.bias and not self.own_bias:
                vector(f"bias_{layer}", layer, outputs, 0.0)
            if self.skip and is_hidden:
                matrix(f"skip_{layer}", layer, inputs, outputs)
            if self.norm and is_hidden:
                vector(f"norm_weight_{layer}", layer, outputs, 1.0)
                vector(f"norm_bias_{layer}", layer, outputs, 0.0)
        if self.head:
            matrix("head", widths.layers, hidden, classes)
            if self.bias:
                vector("head_bias", widths.layers, classes, 0.0)
        return found

    def parameters(self, widths: Widths) -> list[Parameter]:
        """Of the convolutions alone. Before a head, `widths.classes` is the hidden width."""
        return [
            Parameter((inputs, self.branches * outputs), layer, inputs + outputs)
            for layer, (inputs, outputs) in enumerate(widths.pairs())
        ]
