"""Every model in float64 on dense matrices, straight from the formulas in `gcnbench.models`.

Each function takes the model's keys and the adjacency matrix A, and returns the forward pass.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gcnbench.reference.replay import Replay

Forward = Callable[[Replay, Any, list[Tensor]], Tensor]  # from the features and the weights


def _eye(a: Tensor) -> Tensor:
    """For a block of a mini-batch, it picks the targets, which are the first inputs."""
    return torch.eye(*a.shape, dtype=a.dtype)


def _inverse(degrees: Tensor) -> Tensor:
    return 1 / degrees.masked_fill(degrees == 0, math.inf)


def _symmetric(b: Tensor) -> Tensor:
    degrees = b.sum(1)
    scale = degrees.masked_fill(degrees == 0, math.inf) ** -0.5
    return scale[:, None] * b * scale


def _activate(run: Replay, name: str, x: Tensor) -> Tensor:
    return run.relu(x) if name == "relu" else x.tanh() if name == "tanh" else x


def _filtered(model: Any, filters: Callable[[Tensor], list[Tensor]], matrix: Tensor) -> Forward:
    """H' = activation(Σ_k F_k dropout(H) W_k). The F_k follow from `matrix`, or from a block."""
    whole = filters(matrix)

    def forward(run: Replay, x: Any, weights: list[Tensor]) -> Tensor:
        for depth, weight in enumerate(weights):
            own = filters(run.blocks[depth]) if run.blocks else whole
            z = run.dropout(_activate(run, model.activation, x) if depth else x)
            x = sum(f @ (z @ w) for f, w in zip(own, weight.chunk(len(own), 1), strict=True))
        return x

    return forward


def mlp(model: Any, a: Tensor) -> Forward:
    return _filtered(model, lambda i: [i], _eye(a))


def first_order_term(model: Any, a: Tensor) -> Forward:
    return _filtered(model, lambda s: [s], _symmetric(a))


def single_parameter(model: Any, a: Tensor) -> Forward:
    return _filtered(model, lambda s: [_eye(s) + s], _symmetric(a))


def first_order(model: Any, a: Tensor) -> Forward:
    return _filtered(model, lambda s: [_eye(s), s], _symmetric(a))


def sage(model: Any, a: Tensor) -> Forward:
    linked = (a != 0).double()
    mean = _inverse(linked.sum(1))[:, None] * linked
    return _filtered(model, lambda m: [_eye(m), m], mean)


def fastgcn(model: Any, a: Tensor) -> Forward:
    return _filtered(model, lambda s: [s], _symmetric(a + _eye(a)))


def chebyshev(model: Any, a: Tensor) -> Forward:
    def polynomials(laplacian: Tensor) -> list[Tensor]:
        found = [_eye(a), laplacian]
        while len(found) <= model.order:
            found.append(2 * laplacian @ found[-1] - found[-2])
        return found

    return _filtered(model, polynomials, -_symmetric(a))


def embedder(model: Any, a: Tensor) -> Forward:
    embed = fastgcn(model, a)
    return lambda run, x, weights: embed(run, x, weights[:-1]).tanh() @ weights[-1]


def gcn(model: Any, a: Tensor) -> Forward:
    def forward(run: Replay, x: Any, weights: list[Tensor]) -> Tensor:
        self_loop = model.self_loop
        if model.learn_self_loop:
            weights, self_loop = weights[:-1], weights[-1].exp()
        upper = a.triu()
        upper[upper != 0] *= run.mask(model.drop_edge, (int(upper.count_nonzero()),))
        renormalised = _symmetric(upper + upper.T + self_loop * _eye(a))
        for depth, weight in enumerate(weights[:-1]):
            z = run.dropout(x) if model.inner_dropout or not depth else x
            out = _activate(run, model.activation, renormalised @ (z @ weight))
            x = out + x if model.residual and depth else out
        return renormalised @ (run.dropout(x) @ weights[-1])

    return forward


def sgc(model: Any, a: Tensor) -> Forward:
    power = torch.linalg.matrix_power(_symmetric(a + _eye(a)), model.hops)

    def forward(run: Replay, x: Any, weights: list[Tensor]) -> Tensor:
        if run.identity_features:
            return power @ (run.dropout(x) @ weights[0])
        return run.dropout(power @ run.dense(x)) @ weights[0]

    return forward


def gin(model: Any, a: Tensor) -> Forward:
    summing = (a != 0) + (1 + model.epsilon) * _eye(a)

    def forward(run: Replay, x: Any, weights: list[Tensor]) -> Tensor:
        for k in range(0, len(weights), 2):
            z = run.dropout(_activate(run, model.activation, x) if k else x)
            x = run.relu(summing @ (z @ weights[k])) @ weights[k + 1]
        return x

    return forward


def gat(model: Any, a: Tensor) -> Forward:
    linked = a + _eye(a) != 0

    def layer(run: Replay, x: Any, weight: Tensor, s: Tensor, r: Tensor, *biases: Tensor) -> Tensor:
        score_bias, bias = biases or (0, 0)
        inputs = [run.dropout(x) for _ in s] if model.head_dropout else [run.dropout(x)] * len(s)
        z = torch.stack([h @ w for h, w in zip(inputs, weight.chunk(len(s), 1), strict=True)], 1)
        messages = run.dropout(z) if model.head_dropout else z
        i, j = linked.nonzero().T
        scores = (z * r).sum(2)[i] + (z * s).sum(2)[j] + score_bias
        scores = 0.2 * scores + 0.8 * run.relu(scores)
        table = torch.full((*linked.shape, len(s)), -math.inf, dtype=z.dtype)
        softmax = table.index_put((i, j), scores).softmax(1)[i, j]
        attention = torch.zeros_like(table).index_put((i, j), run.dropout(softmax))
        return torch.einsum("ijh,jhw->ihw", attention, messages).flatten(1) + bias

    def forward(run: Replay, x: Any, weights: list[Tensor]) -> Tensor:
        step = 5 if model.bias else 3
        for k in range(0, len(weights), step):
            x = torch.where(x > 0, x, x.clamp(max=0).expm1()) if k else x
            x = layer(run, x, *weights[k : k + step])
        return x

    return forward
