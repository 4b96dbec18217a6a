"""What the models share: a layer, what follows its convolution, and a stack of layers."""

from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor, nn

from gcnbench.models.model import Model
from gcnbench.models.modules.epilogue import Epilogue
from gcnbench.models.torch_parts.dropout import DropEdge, Dropout, quick_mask
from gcnbench.models.torch_parts.sparse import (
    Aggregated,
    Matrix,
    Rows,
    at_rows,
    at_targets,
    matmul,
    writable,
)

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "elu": nn.ELU, "none": nn.Identity}
GATHER_COST = 24  # of a value in a sparse product, in multiplications of a dense one


class Layer(nn.Module):
    """adjacency @ h @ weight, where the network has passed h through the layer's `dropout`.

    A subclass aggregates in its own way.
    """

    aggregates_first = False  # the same result, and cheaper where the input is the narrower side
    trains_first = False  # the same in training alone, where it has few rows to produce
    hops = 1  # its products with the adjacency, one after the other

    def __init__(self, weight: Tensor, dropout: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.dropout = Dropout(dropout)

    def forward(self, h: Matrix, adjacency: Any) -> Tensor:
        return self.convolve(h, adjacency, self.weight)

    def convolve(self, h: Any, adjacency: Matrix, weight: Tensor) -> Tensor:
        if isinstance(h, Aggregated):
            return matmul(h.gathered, weight)
        if self.aggregates_first or (self.trains_first and self.training):
            return matmul(matmul(adjacency, h), weight)
        return self.aggregate(matmul(h, weight), adjacency)

    def aggregate(self, z: Tensor, adjacency: Matrix) -> Tensor:
        return matmul(adjacency, z)

    def deferred(self) -> tuple[Tensor | None, Tensor | None]:
        """A bias and a map of h that belong to the convolution, but that the epilogue adds."""
        return None, None

    def keep_input(self) -> None:
        self.dropout.p = 0.0

    def name_rows(self, values: Rows | None, nodes: Rows | None, edges: Rows | None) -> None:
        """For the check: the values of its input, the nodes and the edges that training has."""
        self.dropout.rows = values


class Head(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, dropout: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)
        self.bias = None if bias is None else nn.Parameter(bias)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor) -> Tensor:
        logits = matmul(h, self.weight)
        return logits if self.bias is None else logits.add_(self.bias)


class Network(nn.Module):
    """Layers with an activation between them."""

    residual = False
    inference = False  # set before `precompute`, if no gradient will be taken
    takes_targets = False  # whether its layers can be given only some rows of the adjacency
    reorders = False  # whether they may aggregate first
    cut: tuple[int, Rows | None] = 0, None  # a layer, and the rows of it that training goes on with

    def __init__(self, layers: Iterable[nn.Module], activation: str) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(layers)
        self.activation: nn.Module = ACTIVATIONS[activation]()
        self.epilogues: Any = nn.ModuleList(Epilogue() for _ in self.layers)
        self.head: Head | None = None

    def add_options(self, model: Model, weights: Mapping[str, Tensor], dropout: float) -> None:
        """`weights` are those that `Model.all_parameters` lists after the convolutions' own."""
        del self.epilogues  # registered anew, their parameters come after all others
        self.epilogues = nn.ModuleList(
            Epilogue.of_layer(depth, weights, model.norm) for depth in range(len(self.layers))
        )
        if model.head:
            self.head = Head(weights["head"], weights.get("head_bias"), dropout)
        if not model.input_dropout:
            self.layers[0].keep_input()

    def forward(self, x: Any, adjacency: Any) -> Tensor:
        """The logits. `adjacency` may be a list with a block for each layer, as in a mini-batch."""
        blocks = adjacency if isinstance(adjacency, list) else [adjacency] * len(self.layers)
        h = self.layers[0].dropout(x)
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            # One name for every step, so that nothing outlives its use.
            if not self._can_free_input(depth):
                h = self.epilogues[depth](layer(h, block), h, block, *layer.deferred())
            else:
                first = layer.aggregates_first
                h = matmul(block, h) if first else matmul(h, layer.weight)
                h = matmul(h, layer.weight) if first else layer.aggregate(h, block)
                h = self.epilogues[depth](h, None, block, *layer.deferred())
            following = self.layers[depth + 1] if depth + 1 < len(blocks) else self.head
            if following is None:
                break
            kept = self.cut[1] if self.training and depth == self.cut[0] else None
            h = at_rows(h, kept)
            if self.residual:
                h = self.activation(h)
                x = h + at_targets(at_rows(x, kept), block, len(h)) if depth else h
                h = following.dropout(x)
            else:
                h = following.dropout.after(self.activation, h)
        return h if self.head is None else self.head(h)

    def _can_free_input(self, depth: int) -> bool:
        """Whether nothing reads a layer's input after the first of its two products."""
        if not self.inference or self.epilogues[depth].skip is not None:
            return False
        return type(self.layers[depth]).forward is Layer.forward

    def precompute(self, x: Matrix, adjacency: Any) -> Matrix:
        """What the model does once for a graph. `forward` then takes the result for features."""
        return x

    def tune(self, x: Matrix, adjacency: Any) -> Matrix:
        """Likewise, for the savings that an expert would make. The logits stay the same."""
        self.activation = in_place(self.activation)
        for module in self.modules():
            if isinstance(module, Epilogue):
                module.in_place, module.inference = True, self.inference
            elif isinstance(module, Dropout) and self.layers[0].weight.is_cpu:
                module.draw, module.in_place = quick_mask, True
            elif isinstance(module, DropEdge) and self.layers[0].weight.is_cpu:
                module.draw = quick_mask
        return x

    def order_products(self, x: Matrix, adjacency: Matrix, keep_features: bool = False) -> Matrix:
        """Propagate on each layer's narrower side, and features that never change only once."""
        self.reorders = True
        for depth, layer in enumerate(self.layers):
            inputs, outputs = self.widths(layer)
            # The features need no gradient, which saves a propagation.
            first = outputs if self.inference else 2 * outputs
            wider = outputs if depth else first if isinstance(x, Tensor) else 0
            layer.aggregates_first = inputs < wider
        # A pass of inference has to start from the features.
        if self.inference or not isinstance(x, Tensor) or self.layers[0].dropout.p:
            return x
        keep_features = keep_features or self.epilogues[0].skip is not None
        return Aggregated(x if keep_features else None, adjacency @ x)

    def widths(self, layer: Layer) -> tuple[int, int]:
        return layer.weight.shape[0], layer.weight.shape[1]

    @property
    def convolutions(self) -> int:
        return len(self.layers)

    @property
    def whole_layers(self) -> int:
        """Those up to the last batch norm, whose statistics need every row."""
        return max((k for k, own in enumerate(self.epilogues, 1) if own.mixes_rows), default=0)

    def narrow(self, adjacency: Any, order: Tensor) -> None:
        """Prepare to train on blocks of the adjacency, whose rows are the first of `order`."""

    def reorder(self, depth: int, rows: int, columns: int, entries: int) -> None:
        """For a layer with such a block: aggregating first leaves fewer rows to multiply."""
        inputs, outputs = self.widths(layer := self.layers[depth])
        passes = 2 if depth else 1  # the features get no gradient
        saved = (passes + 1) * (columns - rows) * inputs * outputs
        added = GATHER_COST * entries * (passes * inputs - 2 * outputs)
        layer.trains_first = self.reorders and saved > added


class InPlaceReLU(nn.ReLU):
    def forward(self, x: Tensor) -> Tensor:
        return writable(x).relu_()


def in_place(activation: nn.Module) -> nn.Module:
    if isinstance(activation, nn.ELU):
        return nn.ELU(inplace=True)
    return InPlaceReLU() if isinstance(activation, nn.ReLU) else activation
