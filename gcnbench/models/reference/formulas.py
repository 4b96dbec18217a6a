"""Every model in float64 on dense matrices, straight from the formulas in `gcnbench.models`.

Each function takes the model's keys and the adjacency matrix A, and returns the forward pass.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.models.chebyshev import Chebyshev
from gcnbench.models.embedder import Embedder
from gcnbench.models.fastgcn import FastGCN
from gcnbench.models.first_order import FirstOrder
from gcnbench.models.first_order_term import FirstOrderTerm
from gcnbench.models.gat import GAT
from gcnbench.models.gcn import GCN
from gcnbench.models.gin import GIN
from gcnbench.models.mlp import MLP
from gcnbench.models.reference.layers import Forward, Layers, Weights, convolution_weights
from gcnbench.models.reference.replay import Replay
from gcnbench.models.reference.tape import Value, constant, side_by_side
from gcnbench.models.sage import Sage
from gcnbench.models.sgc import SGC
from gcnbench.models.single_parameter import SingleParameter

Matrix = np.ndarray


def _eye(a: Matrix) -> Matrix:
    """For a block of a mini-batch, it picks the targets, which are the first inputs."""
    return np.eye(*a.shape)


def _degrees(b: Any) -> Any:
    """An empty row counts 1, and stays empty."""
    degrees = b.sum(1)
    return degrees + (constant(degrees) == 0)


def _symmetric(b: Any) -> Any:
    scale = _degrees(b) ** -0.5
    return scale[:, None] * b * scale


def _stacked(model: Any, convolve: Callable[..., Value], each: int = 1) -> Forward:
    """Layers of `convolve(run, depth, dropout(H), *weights)`, with `each` weights a layer."""

    def forward(run: Replay, x: Any, weights: Weights) -> Value:
        layers, own = Layers(model, run, weights), convolution_weights(weights, each)
        for depth, arrays in enumerate(own):
            h = layers.dropped(depth, x)
            x = layers.finish(depth, h, convolve(run, depth, h, *arrays), arrays is own[-1])
        return layers.logits(x)

    return forward


def _filtered(model: Any, filters: Callable[[Matrix], list[Matrix]], matrix: Matrix) -> Forward:
    """The convolution is Σ_k F_k H W_k. The F_k follow from `matrix`, or from a block."""
    whole = filters(matrix)

    def convolve(run: Replay, depth: int, h: Any, weight: Value) -> Any:
        own = filters(run.blocks[depth]) if run.blocks else whole
        return sum(f @ (h @ w) for f, w in zip(own, weight.chunks(len(own)), strict=True))

    return _stacked(model, convolve)


def mlp(model: Any, a: Matrix) -> Forward:
    return _filtered(model, lambda i: [i], _eye(a))


def first_order_term(model: Any, a: Matrix) -> Forward:
    return _filtered(model, lambda s: [s], _symmetric(a))


def single_parameter(model: Any, a: Matrix) -> Forward:
    return _filtered(model, lambda s: [_eye(s) + s], _symmetric(a))


def first_order(model: Any, a: Matrix) -> Forward:
    return _filtered(model, lambda s: [_eye(s), s], _symmetric(a))


def sage(model: Any, a: Matrix) -> Forward:
    linked = a != 0
    return _filtered(model, lambda m: [_eye(m), m], linked / _degrees(linked)[:, None])


def fastgcn(model: Any, a: Matrix) -> Forward:
    return _filtered(model, lambda s: [s], _symmetric(a + _eye(a)))


def chebyshev(model: Any, a: Matrix) -> Forward:
    def polynomials(laplacian: Matrix) -> list[Matrix]:
        found = [_eye(a), laplacian]
        while len(found) <= model.order:
            found.append(2 * laplacian @ found[-1] - found[-2])
        return found

    return _filtered(model, polynomials, -_symmetric(a))


def embedder(model: Any, a: Matrix) -> Forward:
    renormalised = _symmetric(a + _eye(a))

    def forward(run: Replay, x: Any, weights: Weights) -> Value:
        layers, (*own, (classifier,)) = Layers(model, run, weights), convolution_weights(weights)
        for depth, (weight,) in enumerate(own):
            h, last = layers.dropped(depth, x), depth == len(own) - 1
            z = renormalised @ (h @ weight)
            x = layers.finish(depth, h, z.tanh() @ classifier if last else z, last)
        return layers.logits(x)

    return forward


def gcn(model: Any, a: Matrix) -> Forward:
    def forward(run: Replay, x: Any, weights: Weights) -> Value:
        layers, own = Layers(model, run, weights), convolution_weights(weights)
        self_loop = own.pop()[0].exp() if model.learn_self_loop else model.self_loop
        upper = np.triu(a)
        upper[upper != 0] *= run.mask(model.drop_edge, (int(np.count_nonzero(upper)),))
        renormalised = _symmetric(upper + upper.T + self_loop * _eye(a))
        for depth, (weight,) in enumerate(own):
            last = depth == len(own) - 1
            inner = depth > 0 and (model.head or not last)
            h = layers.dropped(depth, x) if model.inner_dropout or not inner else x
            out = layers.finish(depth, h, renormalised @ (h @ weight), last)
            x = out + x if model.residual and inner else out
        return layers.logits(x)

    return forward


def sgc(model: Any, a: Matrix) -> Forward:
    power = np.linalg.matrix_power(_symmetric(a + _eye(a)), model.hops)
    linear = _stacked(model, lambda run, depth, h, weight: h @ weight)
    smoothing = _filtered(model, lambda p: [p], power)

    def forward(run: Replay, x: Any, weights: Weights) -> Value:
        if run.identity_features:
            return smoothing(run, x, weights)
        return linear(run, power @ x, weights)

    return forward


def gin(model: Any, a: Matrix) -> Forward:
    summing = (a != 0) + (1 + model.epsilon) * _eye(a)

    def convolve(run: Replay, depth: int, h: Any, first: Value, second: Value) -> Value:
        return run.relu(summing @ (h @ first)) @ second

    return _stacked(model, convolve, each=2)


def gat(model: Any, a: Matrix) -> Forward:
    """Each entry (i, j) of A + I is a row of `at_i` and of `at_j`, which pick those nodes."""
    i, j = np.nonzero(a + _eye(a))
    at_i, at_j = (sp.csr_array(_eye(a)[nodes]) for nodes in (i, j))
    row_starts = np.searchsorted(i, np.arange(len(a)))

    def attend(run: Replay, z: Value, s: Value, r: Value, *biases: Value) -> Value:
        score_bias, bias = biases or (0, 0)
        heads = z.reshape(-1, *s.shape)
        messages = run.dropout(heads).reshape(*z.shape) if model.head_dropout else z
        scores = at_i @ (heads * r).sum(2) + at_j @ (heads * s).sum(2) + score_bias
        scores = 0.2 * scores + 0.8 * run.relu(scores)
        powers = (scores - np.maximum.reduceat(scores.data, row_starts)[i]).exp()
        attention = run.dropout(powers / (at_i @ (at_i.T @ powers)))
        weighted = attention[:, :, None] * (at_j @ messages).reshape(-1, *s.shape)
        return at_i.T @ weighted.reshape(len(i), -1) + bias

    def forward(run: Replay, x: Any, weights: Weights) -> Value:
        layers = Layers(model, run, weights)
        own = convolution_weights(weights, 5 if model.bias else 3)
        for depth, (weight, s, *others) in enumerate(own):
            parts = weight.chunks(s.shape[0] if model.head_dropout else 1)
            inputs = [layers.dropped(depth, x) for _ in parts]
            z = side_by_side([h @ w for h, w in zip(inputs, parts, strict=True)])
            last = depth == len(own) - 1
            x = layers.finish(depth, inputs[0], attend(run, z, s, *others), last, "elu")
        return layers.logits(x)

    return forward


FORMULAS: dict[type, Callable[[Any, Matrix], Forward]] = {
    Chebyshev: chebyshev,
    Embedder: embedder,
    FastGCN: fastgcn,
    FirstOrder: first_order,
    FirstOrderTerm: first_order_term,
    GAT: gat,
    GCN: gcn,
    GIN: gin,
    MLP: mlp,
    Sage: sage,
    SGC: sgc,
    SingleParameter: single_parameter,
}
