"""`gcn`, `sage` and `gat` as a library's users write them: its own layers, with torch's between."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gcnbench.base.errors import Unsupported
from gcnbench.engines.torch_base import TorchBase
from gcnbench.models.gat import GAT
from gcnbench.models.gcn import GCN
from gcnbench.models.model import Model
from gcnbench.models.modules.epilogue import NORMS
from gcnbench.models.sage import Sage
from gcnbench.models.torch_parts.dropout import Dropout
from gcnbench.training.autograd.backend import Backend
from gcnbench.training.problem import Problem

OPTIONS = "bias", "norm", "input_dropout", "skip", "head"


@dataclass
class Place:
    """Where stock layers keep one of `problem.weights`: in parameters that stand side by side."""

    parameters: list[Any]
    view: Callable[[Tensor], Tensor] = torch.detach  # a parameter in the problem's shape

    @torch.no_grad()
    def write(self, array: np.ndarray) -> None:
        parts = torch.from_numpy(array).chunk(len(self.parameters), -1)
        for parameter, part in zip(self.parameters, parts, strict=True):
            self.view(parameter).copy_(part)

    def read(self, of: Callable[[Tensor], Tensor] = torch.detach) -> np.ndarray:
        return torch.cat([self.view(of(own)) for own in self.parameters], -1).numpy(force=True)


def matrix_place(*maps: Any) -> Place:
    """A linear map's weight is outputs x inputs."""
    return Place([own.weight for own in maps], torch.t)


def scores_place(vectors: Tensor) -> Place:
    """Attention vectors are 1 x heads x width."""
    return Place([vectors], lambda own: own[0])


class Sizes(NamedTuple):
    """What a convolution is built from."""

    inputs: int
    outputs: int  # of all heads together
    heads: int
    bias: bool
    dropout: float  # of the attention
    weighted: bool  # the graph has edge weights


class Convolution(nn.Module):
    """One stock layer, called as `layer(x, adjacency)` with what the engine's backend made."""

    places: list[Place]  # of the arrays that `Model.parameters` lists for a layer

    def __init__(self) -> None:
        super().__init__()
        self.bias: Tensor | None = None  # where it is not among `places`


class StockLayer(nn.Module):
    def __init__(
        self, convolution: Convolution, sizes: Sizes, model: Model, hidden: bool, dropout: float
    ) -> None:
        super().__init__()
        self.dropout, self.convolution = Dropout(dropout), convolution
        self.skip = self.norm = self.activation = None
        if hidden and model.skip:
            self.skip = nn.Linear(sizes.inputs, sizes.outputs, bias=False)
        if hidden and model.norm:
            self.norm = NORMS[model.norm](sizes.outputs)
        if hidden:
            self.activation = nn.ELU() if isinstance(model, GAT) else nn.ReLU()

    def named_places(self, depth: int) -> dict[str, Place]:
        """Of what the options add, by the names of `Model.all_parameters`."""
        found = {}
        if self.convolution.bias is not None:
            found[f"bias_{depth}"] = Place([self.convolution.bias])
        if self.skip:
            found[f"skip_{depth}"] = matrix_place(self.skip)
        if self.norm:
            found[f"norm_weight_{depth}"] = Place([self.norm.weight])
            found[f"norm_bias_{depth}"] = Place([self.norm.bias])
        return found


class StockNetwork(nn.Module):
    """The loop of the Open Graph Benchmark's examples. `places` follows `problem.weights`."""

    def __init__(self, problem: Problem, convolution: Callable[[Sizes], Convolution]) -> None:
        super().__init__()
        model, all_sizes = problem.model, _layer_sizes(problem)
        self.dtype = getattr(torch, problem.precision)
        layers = []
        for depth, sizes in enumerate(all_sizes):
            hidden = model.head or depth < len(all_sizes) - 1
            dropout = problem.dropout if depth or model.input_dropout else 0.0
            layers.append(StockLayer(convolution(sizes), sizes, model, hidden, dropout))
        self.layers: Any = nn.ModuleList(layers)
        own = [place for layer in layers for place in layer.convolution.places]
        places = {f"weight_{k}": place for k, place in enumerate(own)}
        for depth, layer in enumerate(layers):
            places |= layer.named_places(depth)
        self.head = None
        if model.head:
            inputs, classes = problem.weights[problem.names.index("head")].shape
            head = nn.Linear(inputs, classes, bias=model.bias)
            self.head = nn.Sequential(Dropout(problem.dropout), head)
            places |= {"head": matrix_place(head), "head_bias": Place([head.bias])}
        self.places = [places[name] for name in problem.names]
        for place, array in zip(self.places, problem.weights, strict=True):
            place.write(array)

    def precompute(self, x: Tensor, adjacency: Any) -> Tensor:
        return x

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        # One name for every step, so that nothing outlives its use.
        for layer in self.layers:
            x = layer.dropout(x)
            if layer.skip is None:  # a float32 bias would widen the activations from here on
                x = layer.convolution(x, adjacency).to(self.dtype)
            else:
                x = layer.convolution(x, adjacency).to(self.dtype) + layer.skip(x)
            if layer.norm is not None:
                x = layer.norm(x)
            if layer.activation is not None:
                x = layer.activation(x)
        return x if self.head is None else self.head(x)


def _layer_sizes(problem: Problem) -> list[Sizes]:
    model, attends = problem.model, isinstance(problem.model, GAT)
    named = zip(problem.names, problem.weights, strict=True)
    shapes = [weight.shape for name, weight in named if name.startswith("weight_")]
    found, shared = [], (model.bias, problem.dropout, problem.graph.weights is not None)
    for start in range(0, len(shapes), (5 if model.bias else 3) if attends else 1):
        (inputs, outputs), heads = shapes[start], shapes[start + 1][0] if attends else 1
        found.append(Sizes(inputs, outputs // model.branches, heads, *shared))
    return found


class StockEngine(TorchBase):
    """Stock layers where they can express the case, and else the model's module on the backend.

    Their linear maps take only dense features, and identity features would be N x N.
    """

    fused_adam = True
    _library: ClassVar[str]
    _convolutions: ClassVar[Mapping[type[Model], Callable[[Sizes], Convolution]]]

    def __init__(self, problem: Problem, backend: Backend, *, compile: bool = False) -> None:
        stock = self._takes_stock_layers(problem)
        self.implementation = f"{self._library} {'stock layers' if stock else 'message passing'}"
        self._places: list[Place] = []
        super().__init__(problem, backend, compile=compile)

    def _takes_stock_layers(self, problem: Problem) -> bool:
        model = problem.model
        return (
            type(model) in self._convolutions
            and isinstance(problem.features, np.ndarray)
            and not (_gcn_variants(model) or getattr(model, "head_dropout", False))
        )

    def _make_network(self, problem: Problem) -> Any:
        if not self._takes_stock_layers(problem):
            return super()._make_network(problem)
        network = StockNetwork(problem, self._convolutions[type(problem.model)])
        self._places = network.places
        return network.to(self.device)

    def _decays(self, problem: Problem) -> Iterable[tuple[Tensor, float]]:
        """One of the problem's weights may be two parameters."""
        if not self._places:
            return super()._decays(problem)
        decays = zip(self._places, problem.decays(), strict=True)
        return [(own, decay) for place, decay in decays for own in place.parameters]

    def weights(self) -> list[np.ndarray]:
        return [place.read() for place in self._places] or super().weights()

    def first_moments(self) -> list[np.ndarray]:
        state = self.optimiser.state
        moments = [place.read(lambda own: state[own]["exp_avg"]) for place in self._places]
        return moments or super().first_moments()


def require_classic(problem: Problem, engine: str) -> None:
    """Refuse all but `gcn`, `sage` and `gat`, and `gcn`'s variants."""
    only = f"{engine} trains only model=gcn, sage and gat"
    if type(problem.model) not in (GCN, Sage, GAT):
        raise Unsupported(f"{only}; use engine=torch or fused")
    if variants := _gcn_variants(problem.model):
        raise Unsupported(f"{only}, without {' or '.join(variants)}; use engine=pyg or fused")


def _gcn_variants(model: Model) -> list[str]:
    return [
        f"model.{field.name}"
        for field in (fields(model) if isinstance(model, GCN) else ())
        if field.name not in OPTIONS and getattr(model, field.name) != field.default
    ]
