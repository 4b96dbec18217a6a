"""The operators in plain torch, for any device and dtype, and for gradients of gradients."""

import torch
from torch import Tensor
from torch.nn import functional

FUNCTIONS = {"none": lambda x: x, "relu": torch.relu, "elu": functional.elu, "tanh": torch.tanh}


def scatter(messages: Tensor, receivers: Tensor, nodes: int, reduce: str = "sum") -> Tensor:
    """Over the second axis from the end. A node that receives nothing gets 0, or 1 by `mul`."""
    out = messages.new_zeros(*messages.shape[:-2], nodes, messages.shape[-1])
    if reduce in ("max", "min", "mul"):
        index = receivers.long()[:, None].expand_as(messages)
        if reduce == "mul":
            return (out + 1).scatter_reduce_(-2, index, messages, "prod")
        return out.scatter_reduce_(-2, index, messages, f"a{reduce}", include_self=False)
    out = out.index_add_(-2, receivers, messages)
    if reduce == "mean":
        counts = scatter(messages.new_ones(len(receivers), 1), receivers, nodes)
        return out / counts.clamp(min=1)
    return out


def loops(nodes: int, like: Tensor) -> Tensor:
    return torch.arange(nodes, dtype=like.dtype, device=like.device).expand(2, -1)


def normalised(
    edges: Tensor, weights: Tensor | None, nodes: int, loop: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The entries of D^-1/2 A D^-1/2. `layer_matrix` says what `loop` means."""
    if weights is None:
        weights = torch.ones(edges.shape[1], dtype=dtype, device=edges.device)
    if loop:
        own = edges[0] == edges[1]
        looped = weights.new_full((nodes,), loop).index_put((edges[0, own],), weights[own])
        weights = torch.cat([weights[~own], looped])
        edges = torch.cat([edges[:, ~own], loops(nodes, edges)], 1)
    scale = scatter(weights[:, None], edges[1], nodes)[:, 0] ** -0.5
    scale = scale.masked_fill(scale == torch.inf, 0)
    return edges, scale[edges[0]] * weights * scale[edges[1]]


def messages_of(x: Tensor, edges: Tensor, weights: Tensor | None) -> Tensor:
    messages = x.index_select(-2, edges[0])
    return messages if weights is None else messages * weights[:, None]


def convolve(
    x: Tensor, weight: Tensor | None, root: Tensor | None, root_weight: Tensor | None,
    bias: Tensor | None, edges: Tensor | None, edge_weight: Tensor | None, kind: str, loop: float,
) -> Tensor:  # fmt: skip
    out, nodes = x if weight is None else functional.linear(x, weight), x.shape[-2]
    if edges is not None:
        if kind == "symmetric":
            edges, edge_weight = normalised(edges, edge_weight, nodes, loop, x.dtype)
        out = scatter(messages_of(out, edges, edge_weight), edges[1], nodes, kind)
    if root_weight is not None:
        out = out + functional.linear(x if root is None else root, root_weight)
    return out if bias is None else out + bias


def softmax(scores: Tensor, receivers: Tensor, nodes: int) -> Tensor:
    """Of edges x heads, over the edges of each receiver."""
    powers = (scores - scatter(scores.detach(), receivers, nodes, "max")[receivers]).exp()
    return powers / scatter(powers, receivers, nodes)[receivers]


def attend(
    x: Tensor, weight: Tensor, sending: Tensor, receiving: Tensor, bias: Tensor | None,
    edges: Tensor, slope: float,
) -> Tensor:  # fmt: skip
    z, nodes = functional.linear(x, weight).unflatten(1, sending.shape[1:]), len(x)
    senders, receivers = torch.cat([edges[:, edges[0] != edges[1]], loops(nodes, edges)], 1)
    scores = (z * sending).sum(-1)[senders] + (z * receiving).sum(-1)[receivers]
    weights = softmax(functional.leaky_relu(scores, slope), receivers, nodes)
    out = scatter((z[senders] * weights[..., None]).flatten(1), receivers, nodes)
    return out if bias is None else out + bias


def activate(
    x: Tensor, gain: Tensor | None, shift: Tensor | None, statistics: Tensor | None, norm: str,
    function: str,
) -> Tensor:  # fmt: skip
    if norm == "layer":
        x = functional.layer_norm(x, x.shape[1:], gain, shift)
    elif norm == "batch":
        mean, variance = (None, None) if statistics is None else statistics
        x = functional.batch_norm(x, mean, variance, gain, shift, training=statistics is None)
    return FUNCTIONS[function](x)
