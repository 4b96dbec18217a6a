"""What a model may ask of an engine. Importing it does not load torch."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

Tensor = Any  # a torch tensor
Product = Callable[[Tensor], Tensor]


class Propagation(NamedTuple):
    """A model's one matrix, from B = A + self_loop I and its degrees D. 1/0 counts as 0.

    symmetric: D^-1/2 B D^-1/2      laplacian: -D^-1/2 B D^-1/2      mean: D^-1 B
    sum: B      attention: where B has entries, for `attend`      none: no graph at all
    """

    kind: Literal["symmetric", "laplacian", "mean", "sum", "attention", "none"]
    self_loop: float = 0.0
    weighted: bool = True  # if not, every edge counts 1


RENORMALISED = Propagation("symmetric", 1.0)


class LayerOperators(Protocol):
    """Enough for a layer. In a mini-batch, `propagate` maps a layer's inputs to its targets."""

    def multiply(self, hidden: Tensor | None, weight: Tensor, drop: bool = True) -> Tensor:
        """dropout(H) W, where None stands for the features X."""

    def propagate(self, x: Tensor) -> Tensor:
        """The model's matrix times x."""

    def relu(self, hidden: Tensor) -> Tensor:
        """It may overwrite its argument."""


class Operators(LayerOperators, Protocol):
    """The whole graph and its features."""

    features: Tensor | None  # None is the identity
    nodes: int

    def dropout(self, x: Tensor) -> Tensor: ...

    def convolve_features(self, weight: Tensor) -> Tensor:
        """propagate(dropout(X) W), in whichever order is cheaper."""

    def convolve(self, hidden: Tensor, weight: Tensor) -> Tensor:
        """propagate(dropout(H) W), in whichever order is cheaper."""

    def smooth_features(self, hops: int) -> None:
        """Replace the features with what `hops` propagations make of them."""

    def thinned(self, rate: float) -> Product:
        """`propagate`, without a fresh random share of the edges while training."""

    def attend(self, z: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        """Σ_j dropout(a_ij) z_j, with a_i = softmax_j(leaky_relu(receiving_i + sending_j)).

        z is nodes x heads x width, and the scores are nodes x heads.
        """
