"""Our three torch operators. They check nothing, so only `functional` calls them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnbench.fused.kernels.cpu.steps.attention import FIELDS, NEGATIVE_SLOPE
from gcnbench.fused.operators import layers
from gcnbench.fused.operators.call import Call
from gcnbench.nn.layers import plain
from gcnbench.nn.layers.graph_cache import matrix_of
from gcnbench.nn.layers.registration import as_array, register

STORAGE = {torch.float32: np.float32, torch.bfloat16: np.uint16}


def _floats(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device="cpu")


def _named(names: str, tensors: list[Tensor | None]) -> dict[str, Any]:
    return dict(zip(names.split(), map(as_array, tensors), strict=True))


def _convolution(threads: int, *inputs: Any) -> Call:
    *tensors, edges, edge_weight, kind, loop, dtype = inputs
    arrays, nodes = _named("x weight root root_weight bias", tensors), len(tensors[0])
    graph = None if edges is None else matrix_of(edges, edge_weight, nodes, kind, loop, threads)
    return layers.convolution(arrays, graph, STORAGE[dtype], threads)


def _convolved(x: Tensor, weight: Tensor | None, *rest: Any) -> tuple[Tensor, Tensor]:
    width = x.shape[1] if weight is None else weight.shape[0]
    return x.new_empty(x.shape[0], width, dtype=rest[-1]), _floats(0)


def _convolve_plainly(*inputs: Any) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, enabled=inputs[-1] == torch.bfloat16):
        return plain.convolve(*inputs[:-1])


convolve = register(
    "convolve",
    "Tensor x, Tensor? weight, Tensor? root, Tensor? root_weight, Tensor? bias, Tensor? edges, "
    "Tensor? edge_weight, str kind, float loop, ScalarType dtype",
    _convolution,
    _convolved,
    _convolve_plainly,
)


def _attention(threads: int, *inputs: Any) -> Call | layers.WithCopies:
    *tensors, edges, keys, rate, dtype = inputs
    arrays = _named("x weight sending receiving bias", tensors)
    graph = matrix_of(edges, None, len(tensors[0]), "sum", 1.0, threads)
    return layers.attention(arrays, graph, as_array(keys), rate, STORAGE[dtype], threads)


def _attended(x: Tensor, weight: Tensor, sending: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    out = x.new_empty(x.shape[0], weight.shape[0], dtype=rest[-1])
    return out, _floats(x.shape[0] * sending.shape[1] * FIELDS)


def _attend_plainly(*inputs: Any) -> Tensor:
    x, weight, sending, receiving, bias, edges, keys, _, dtype = inputs
    if keys is not None:
        raise NotImplementedError(
            "gcnbench.nn.GATConv has no create_graph=True or batched gradients while it drops "
            "attention weights; set its dropout to 0, or use torch.func or PyG's layer"
        )
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        return plain.attend(x, weight, sending, receiving, bias, edges, NEGATIVE_SLOPE)


attend = register(
    "attend",
    "Tensor x, Tensor weight, Tensor sending, Tensor receiving, Tensor? bias, Tensor edges, "
    "Tensor? keys, float rate, ScalarType dtype",
    _attention,
    _attended,
    _attend_plainly,
)


def _activation(threads: int, *inputs: Any) -> Call:
    *tensors, keys, norm, function, rate = inputs
    arrays = _named("x gain shift statistics", tensors)
    return layers.activation(arrays, norm, function, as_array(keys), rate, threads)


def _activated(x: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    _, _, statistics, _, norm, *_ = rest
    measures = norm == "batch" and statistics is None
    return x.new_empty(x.shape), _floats(2, x.shape[1]) if measures else _floats(0)


def _activate_plainly(*inputs: Any) -> Tensor:
    x, gain, shift, statistics, keys, norm, function, rate = inputs
    gains, _ = activate(torch.ones_like(x), None, None, None, keys, "none", "none", rate)
    return plain.activate(x, gain, shift, statistics, norm, function) * gains


activate = register(
    "activate",
    "Tensor x, Tensor? gain, Tensor? shift, Tensor? statistics, Tensor? keys, str norm, "
    "str function, float rate",
    _activation,
    _activated,
    _activate_plainly,
)
