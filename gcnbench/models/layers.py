"""A model's layers, which name their parameters as they ask for them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from gcnbench.models.operations import Parameter, Value


class Widths(NamedTuple):
    inputs: int
    hidden: int
    classes: int
    layers: int

    def pairs(self) -> list[tuple[int, int]]:
        """The inputs and outputs of each layer."""
        return list(pairwise([self.inputs, *[self.hidden] * (self.layers - 1), self.classes]))


class Network(NamedTuple):
    logits: Value
    embedding: Value | None  # the last hidden layer, after its activation
    parameters: list[Parameter]


class Parameters:
    """Files and engines know a convolution's own as `weight_k`, and list those first."""

    def __init__(self) -> None:
        self._own: list[Parameter] = []
        self._shared: dict[str, Parameter] = {}
        self._named: list[Parameter] = []

    def add(self, parameter: Parameter) -> Parameter:
        if parameter.name:
            self._named.append(parameter)
            return parameter
        self._own.append(parameter._replace(name=f"weight_{len(self._own)}"))
        return self._own[-1]

    def shared(self, parameter: Parameter, place: int) -> Parameter:
        """One that several layers read. `place` is the number of all the layers' own."""
        return self._shared.setdefault(parameter.role, parameter._replace(name=f"weight_{place}"))

    def all(self) -> list[Parameter]:
        return [*self._own, *self._shared.values(), *self._named]


@dataclass(frozen=True)
class Layer:
    parameters: Parameters
    widths: Widths  # of the whole model
    depth: int
    x: Value  # its input, before dropout
    outputs: int
    is_hidden: bool  # an activation follows

    def matrix(self, role: str, *shape: int, fans: int = 0, name: str = "") -> Parameter:
        """By default it maps the layer's input to its output."""
        shape = shape or (self.x.width, self.outputs)
        return self.parameters.add(
            Parameter(shape, self.depth, fans or sum(shape), name=name, role=role)
        )

    def matrices(self, role: str, count: int) -> list[Parameter]:
        """That many such maps, which are stored side by side."""
        inputs, outputs = self.x.width, self.outputs
        return self.matrix(role, inputs, count * outputs, fans=inputs + outputs).split(count)

    def vector(self, role: str, size: int = 0, start: float = 0.0, name: str = "") -> Parameter:
        shape = (size or self.outputs,)
        return self.parameters.add(Parameter(shape, self.depth, start=start, name=name, role=role))
