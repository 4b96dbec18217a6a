"""The three operators in the shared operations. Weights are torch's, outputs x inputs."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from gcnbench.fused.kernels.cpu.bfloat16 import from_float32, to_float32
from gcnbench.fused.operators.call import MOST_PLANS, Call, Gradients
from gcnbench.fused.operators.graph import DirectedAdjacency
from gcnbench.fused.planner.nodes.inputs import Read
from gcnbench.fused.planner.nodes.products import is_worth_marking
from gcnbench.models import operations as op
from gcnbench.models.operations import Parameter, Value

SAMPLED_ROWS = 64

_described = functools.lru_cache(MOST_PLANS)


def convolution(
    arrays: dict[str, Any], graph: DirectedAdjacency | None, dtype: Any, threads: int
) -> Call:
    """matrix @ x @ weight.T + root @ root_weight.T + bias

    A missing matrix or weight is the identity, and a missing `root` is x.
    """
    own = _parameters(arrays, "weight", "root_weight", "bias")
    result = _convolution(_read(arrays, "x"), _read(arrays, "root"), *own, graph and graph.matrix)
    return Call(result, arrays, dtype, threads, graph)


@_described
def _convolution(x: Any, root: Any, weight: Any, root_weight: Any, bias: Any, matrix: Any) -> Value:
    z = op.multiply(x, weight) if weight else x
    terms = [op.aggregate(z, matrix) if matrix else z]
    if root_weight:
        terms.append(op.multiply(root or x, root_weight))
    return op.add(*terms, bias=bias)


def attention(
    arrays: dict[str, Any],
    graph: DirectedAdjacency,
    keys: Any,
    rate: float,
    dtype: Any,
    threads: int,
) -> "Call | WithCopies":
    """GAT's layer. The way back makes the messages again, so only a few numbers a node are kept.

    `sending` and `receiving` are 1 x heads x width. `graph` holds no self-loops.
    """
    originals = None
    if keys is not None and graph.without_repeats:
        graph, originals = graph.without_repeats
        arrays["x"] = np.concatenate([arrays["x"], arrays["x"][originals]])
    vectors = (Parameter(arrays[n].shape[1:], 0, name=n) for n in ("sending", "receiving"))
    own = *_parameters(arrays, "weight", "bias"), *vectors
    result = _attention(_read(arrays, "x"), *own, keys is not None)
    call = Call(result, arrays, dtype, threads, graph, rate, keys)
    return call if originals is None else WithCopies(call, originals)


@_described
def _attention(x: Any, weight: Any, bias: Any, sending: Any, receiving: Any, drops: bool) -> Value:
    z = op.multiply(x, weight)
    masks = None, 0 if drops else None
    return op.add(op.Attend((z,), z.width, sending, receiving, None, False, masks), bias=bias)


@dataclass
class WithCopies:
    """Attention on a graph `without_repeats`, with the results of the original nodes alone.

    A dropout mask goes by an edge's two ends, so repeats would otherwise be dropped together.
    """

    call: Call
    originals: np.ndarray

    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        (out, records), copies = self.call.forward(), len(self.originals)
        return out[:-copies], records.reshape(len(out), -1)[:-copies].reshape(-1)

    def backward(self, gradient: np.ndarray, records: np.ndarray, wanted: set[str]) -> Gradients:
        nodes, copies = len(gradient), len(self.originals)
        records = records.reshape(nodes, -1)  # a copy's own result is unused, so any will do
        records = np.concatenate([records, records[self.originals]]).reshape(-1)
        found = self.call.backward(np.pad(gradient, ((0, copies), (0, 0))), records, wanted)
        if "x" in found:
            halves = found["x"].dtype == np.uint16
            total = to_float32(found["x"]) if halves else found["x"]
            np.add.at(total, self.originals, total[nodes:].copy())
            found["x"] = from_float32(total[:nodes]) if halves else total[:nodes]
        return found


def activation(
    arrays: dict[str, Any], norm: str, function: str, keys: Any, rate: float, threads: int
) -> Call:
    """A norm, a function and dropout in one. Only their input is kept for the way back.

    `norm` is `batch`, `layer` or `none`. `statistics` are fixed means above variances. Without
    them, batch norm measures its own, and `forward` gives those as its second result.
    """
    x, frozen = arrays["x"], arrays["statistics"] is not None
    result = _activation(_dense("x", x.shape[1], x.dtype), norm, frozen, function, keys is not None)
    statistics = {"gain": arrays["statistics"]} if frozen else {}
    return Call(result, arrays, x.dtype, threads, None, rate, keys, statistics)


@_described
def _activation(x: Value, norm: str, frozen: bool, function: str, drops: bool) -> Value:
    if norm != "none":
        gain, shift = (Parameter((x.width,), 0, name=name) for name in ("gain", "shift"))
        x = op.Norm((x,), x.width, norm, gain, shift, frozen)
    x = op.activate(x, function)
    return op.drop(x) if drops else x


def _read(arrays: dict[str, Any], name: str) -> Read | None:
    """Where ReLU and dropout have left enough zeros, products skip them."""
    if (array := arrays[name]) is None:
        return None
    sample = array[:: len(array) // SAMPLED_ROWS + 1]
    sparse = is_worth_marking(np.count_nonzero(sample) / sample.size)
    return _dense(name, array.shape[1], array.dtype, 0.25 if sparse else 1.0)


@_described
def _dense(name: str, width: int, dtype: Any, density: float = 1.0) -> Read:
    return Read((), width, density, dtype, name=name)


def _parameters(arrays: dict[str, Any], *names: str) -> list[Parameter | None]:
    """It turns each matrix into inputs x outputs."""
    arrays |= {name: arrays[name].T for name in names if arrays[name] is not None}
    return [None if arrays[n] is None else Parameter(arrays[n].shape, 0, name=n) for n in names]
