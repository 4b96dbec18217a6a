"""What a model is, apart from any engine: its keys, and its layers in the shared operations."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, ClassVar, Literal, Self, TypeVar

from gcnbench.base.errors import Unsupported, UsageError
from gcnbench.base.keys import Key
from gcnbench.models.layers import Layer, Network, Parameters, Widths
from gcnbench.models.operations import (
    RENORMALISED,
    Input,
    Parameter,
    Propagation,
    Value,
    activate,
    add,
    aggregate,
    drop,
    multiply,
    norm,
)

Activation = Literal["relu", "tanh", "none"]
T = TypeVar("T")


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

    own_bias: ClassVar[bool] = False  # `convolve` adds the bias

    def refuse(self, reason: str, *options: str) -> None:
        """For `__post_init__`: those of the options that are set make no sense."""
        for option in options:
            if value := getattr(self, option):
                raise UsageError(f"model.{option}={str(value).lower()}: {reason}; leave it out")

    def entry_in(self, table: Mapping[type, T], what: str) -> T:
        """That of its class, or of the nearest that it derives from."""
        for kind in type(self).__mro__:
            if kind in table:
                return table[kind]
        raise Unsupported(f"the model {type(self).__name__} has no {what}")

    @property
    def propagation(self) -> Propagation:
        """The model's one matrix, as the peers are handed it."""
        return RENORMALISED

    @property
    def has_fixed_edges(self) -> bool:
        """Whether every epoch sees the whole graph. `describe` gives the model that does."""
        return True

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
        return self.describe(Input((), widths.inputs), widths).parameters

    def describe(self, features: Input, widths: Widths) -> Network:
        widths, parameters = widths._replace(hidden=self.hidden_width(widths.hidden)), Parameters()
        x: Value = features
        for depth in range(widths.layers):
            is_hidden = self.head or depth < widths.layers - 1
            outputs = widths.hidden if is_hidden else widths.classes
            x = self.layer(last := Layer(parameters, widths, depth, x, outputs, is_hidden))
        if self.head:
            last = Layer(parameters, widths, widths.layers, x, widths.classes, False)
            x = multiply(drop(x), last.matrix("head", name="head"))
            x = add(x, bias=last.vector("bias", name="head_bias") if self.bias else None)
        return Network(x, last.x if last.depth else None, parameters.all())

    def layer(self, layer: Layer) -> Value:
        h, depth = self.dropped(layer), layer.depth
        z = self.convolve(layer, h)
        if self.bias and not self.own_bias:
            z = add(z, bias=layer.vector("bias", name=f"bias_{depth}"))
        if not layer.is_hidden:
            return z
        if self.skip:
            z = add(z, multiply(h, layer.matrix("skip", name=f"skip_{depth}")))
        if self.norm:
            gain = layer.vector("gain", start=1.0, name=f"norm_weight_{depth}")
            z = norm(z, self.norm, gain, layer.vector("shift", name=f"norm_bias_{depth}"))
        return self.activated(z)

    def dropped(self, layer: Layer) -> Value:
        return drop(layer.x) if layer.depth or self.input_dropout else layer.x

    def convolve(self, layer: Layer, h: Value) -> Value:
        """`h` is the layer's input after dropout. Most models differ only in this."""
        return aggregate(multiply(h, layer.matrix("weight")), self.propagation)

    def activated(self, z: Value) -> Value:
        return activate(z, self.activation)
