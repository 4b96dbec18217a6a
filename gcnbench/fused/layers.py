"""The kinds of layer, each a short list of kernel calls.

With B = A + I and s the degree scale, a layer's input is kept as s * dropout(H) and the layer
computes B @ input @ W. Scaling rows commutes with W, ReLU and dropout, so the other factor s
joins the next layer's, and no edge needs a stored value. Gradients overwrite the activations
that they belong to.
"""

from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse as sp

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused.kernels.cpu import dense, layout
from gcnbench.fused.kernels.cpu.compiling import bind
from gcnbench.fused.kernels.cpu.rows import GATE, PLAIN, TILE, Epilogue, epilogue_rows
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.workspace import Call, Workspace


class Layer(ABC):
    """Multiplies by its weights; the network propagates the product if `propagates_last`."""

    propagates_last = True
    partials: np.ndarray  # rows that sum to the weights' gradient

    def __init__(self, space: Workspace, weights: np.ndarray) -> None:
        self.space, self.weights = space, weights

    @abstractmethod
    def forward(self, drop: Epilogue, out: np.ndarray, epilogue: Epilogue) -> list[Call]:
        """out = epilogue(input @ weights). `drop` is the dropout on this layer's input."""

    @abstractmethod
    def backward(self, drop: Epilogue, gradient: np.ndarray) -> list[Call]:
        """From the gradient of the product, which may be overwritten."""

    @abstractmethod
    def mask(self, drop: Epilogue) -> np.ndarray:
        """What `drop` keeps in this epoch, in the problem's own order."""

    def in_problem_order(self, like_weights: np.ndarray) -> np.ndarray:
        return like_weights

    def _apply(self, x: np.ndarray, out: np.ndarray, epilogue: Epilogue) -> Call:
        return bind(epilogue_rows, layout.even_bounds(len(x), self.space.threads), x, out, epilogue)

    def _kept(self, shape: tuple[int, ...], drop: Epilogue) -> np.ndarray:
        kept = np.empty(shape, np.float32)
        self._apply(np.ones_like(kept), kept, drop)()
        return kept > 0


class IdentityLayer(Layer):
    """Identity features: the product is the weights, and dropout drops whole rows of them."""

    def __init__(self, space: Workspace, weights: np.ndarray) -> None:
        super().__init__(space, space.adopt(weights))
        self.factors = aligned_zeros(space.nodes, 1)
        self.by_factors = PLAIN._replace(scale=self.factors.reshape(-1))

    def forward(self, drop: Epilogue, out: np.ndarray, epilogue: Epilogue) -> list[Call]:
        return [
            self._apply(self.space.scale.reshape(-1, 1), self.factors, drop),
            self._apply(self.weights, out, self.by_factors),
        ]

    def backward(self, drop: Epilogue, gradient: np.ndarray) -> list[Call]:
        self.partials = gradient
        return [self._apply(gradient, gradient, self.by_factors)]

    def mask(self, drop: Epilogue) -> np.ndarray:
        return self.space.restore(self._kept(self.factors.shape, drop)[:, 0])

    def in_problem_order(self, like_weights: np.ndarray) -> np.ndarray:
        return self.space.restore(like_weights)


class SparseLayer(Layer):
    """Sparse features: both products are gathers, over the features and their transpose."""

    def __init__(self, space: Workspace, weights: np.ndarray, features: sp.csr_array) -> None:
        super().__init__(space, weights)
        self.partials = aligned_zeros(*weights.shape)
        numbers = sp.csr_array((np.arange(features.nnz), features.indices, features.indptr),
                               shape=features.shape)[space.order]  # fmt: skip
        self.sources = numbers.data.copy()
        # Whole rows of TILE values, so that dropout runs over them in vectors.
        self.values = aligned_zeros(-(-features.nnz // TILE), TILE)
        self.values.flat[: features.nnz] = features.data[self.sources] * np.repeat(
            space.scale, np.diff(numbers.indptr)
        )
        self.dropped = self.values.copy()
        self.matrix = _sparse(numbers, self.dropped.reshape(-1))
        numbers.data = np.arange(features.nnz)
        transposed = numbers.T.tocsr()
        self.transposing = transposed.data
        self.transposed = _sparse(transposed, self.values.take(self.transposing))

    def forward(self, drop: Epilogue, out: np.ndarray, epilogue: Epilogue) -> list[Call]:
        product = self.space.propagate(self.weights, out, epilogue, self.matrix)
        return [self._apply(self.values, self.dropped, drop), product]

    def backward(self, drop: Epilogue, gradient: np.ndarray) -> list[Call]:
        def transpose_values() -> None:
            self.dropped.take(self.transposing, out=self.transposed.values, mode="wrap")

        product = self.space.propagate(gradient, self.partials, PLAIN, self.transposed)
        return [transpose_values, product] if drop.threshold else [product]

    def mask(self, drop: Epilogue) -> np.ndarray:
        kept = np.empty(len(self.sources), bool)
        kept[self.sources] = self._kept(self.values.shape, drop).flat[: len(kept)]
        return kept


def _sparse(matrix: sp.csr_array, values: np.ndarray) -> Sparse:
    return Sparse(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), values, False)


class DenseLayer(Layer):
    """Multiplies `x` by the weights, after propagating it unless `propagates_last`."""

    def __init__(self, space: Workspace, weights: np.ndarray, propagates_last: bool) -> None:
        super().__init__(space, weights)
        self.propagates_last = propagates_last
        self.partials = space.scratch(weights.size)
        self.x = aligned_zeros(space.nodes, len(weights))

    def mask(self, drop: Epilogue) -> np.ndarray:
        return self.space.restore(self._kept(self.x.shape, drop))

    def _multiply(self, out: np.ndarray, epilogue: Epilogue) -> Call:
        scratch = self.space.scratch(TILE, out.shape[1])
        return bind(dense.multiply, self.space.even, self.x, self.weights, out, epilogue, scratch)

    def _multiply_backward(self, gradient: np.ndarray, epilogue: Epilogue | None) -> Call:
        """Without an `epilogue`, the gradient of `x` is not computed."""
        terms = self.space.scratch(*self.weights.shape)
        scratch = self.space.scratch(TILE if epilogue else 0, len(self.weights))
        return bind(
            dense.multiply_backward, self.space.even, self.x, self.weights, gradient, self.partials,
            terms, epilogue or PLAIN, scratch,
        )  # fmt: skip


class FeatureLayer(DenseLayer):
    """Dense features. They need no gradient, so propagating them first saves a backward pass."""

    def __init__(
        self, space: Workspace, weights: np.ndarray, features: np.ndarray, dropout: bool
    ) -> None:
        inputs, outputs = weights.shape
        super().__init__(space, weights, propagates_last=dropout and inputs >= 2 * outputs)
        features = space.adopt(features)
        features *= space.scale[:, None]
        self.features = features if dropout else None
        if not dropout:
            space.propagate(features, self.x, PLAIN)()
        needs_room = dropout and not self.propagates_last
        self.dropped = aligned_zeros(*features.shape) if needs_room else self.x

    def forward(self, drop: Epilogue, out: np.ndarray, epilogue: Epilogue) -> list[Call]:
        calls = []
        if self.features is not None:
            calls.append(self._apply(self.features, self.dropped, drop))
        if self.dropped is not self.x:
            calls.append(self.space.propagate(self.dropped, self.x, PLAIN))
        return [*calls, self._multiply(out, epilogue)]

    def backward(self, drop: Epilogue, gradient: np.ndarray) -> list[Call]:
        return [self._multiply_backward(gradient, None)]


class HiddenLayer(DenseLayer):
    """The layer below writes `input`, and finds its gradient there after `backward`."""

    def __init__(self, space: Workspace, weights: np.ndarray) -> None:
        inputs, outputs = weights.shape
        super().__init__(space, weights, propagates_last=inputs >= outputs)
        self.input = self.x if self.propagates_last else aligned_zeros(*self.x.shape)
        self.scale = space.scale**2

    def forward(self, drop: Epilogue, out: np.ndarray, epilogue: Epilogue) -> list[Call]:
        before = [] if self.propagates_last else [self.space.propagate(self.input, self.x, PLAIN)]
        return [*before, self._multiply(out, epilogue)]

    def backward(self, drop: Epilogue, gradient: np.ndarray) -> list[Call]:
        gate = drop._replace(mode=GATE, scale=self.scale)
        if self.propagates_last:
            return [self._multiply_backward(gradient, gate)]
        return [
            self._multiply_backward(gradient, PLAIN),
            self.space.propagate(self.x, self.input, gate),
        ]
