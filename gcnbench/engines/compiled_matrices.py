"""Sparse products as operators that `torch.compile` can call but does not look into.

It cannot trace sparse tensors, and would cut the graph at each product. An operator takes only
tensors and numbers, so a matrix goes in as a number that stands for it.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from gcnbench.models.torch_parts.attention import CsrEdges, operands
from gcnbench.models.torch_parts.dropout import DropEdge, Dropout, quick_mask
from gcnbench.models.torch_parts.sparse import Hops, Rows, SparseMatrix, targets_of

_known: WeakValueDictionary[int, Any] = WeakValueDictionary()
_handles = itertools.count()


def traceable(operand: Any) -> Any:
    """A stand-in for features or an adjacency that holds a sparse tensor. Keep the original."""
    if isinstance(operand, list):
        return [traceable(block) for block in operand]
    if isinstance(operand, Hops):
        return Hops(traceable(operand.blocks), operand.targets)
    if not isinstance(operand, SparseMatrix | CsrEdges):
        return operand
    _known[handle := next(_handles)] = operand
    if isinstance(operand, CsrEdges):
        sizes = operand.pattern.shape[0], operand.stored_edges
        return OpaqueEdges(handle, *sizes, operand.receivers, operand.targets)
    values = operand.values().detach().reshape(-1)
    # Unlike a view of the sparse tensor, this has no base that the compiler would inspect.
    values = values.new_empty(0).set_(
        values.untyped_storage(), values.storage_offset(), values.shape, values.stride()
    )
    return OpaqueMatrix(handle, tuple(operand.shape), values, targets_of(operand))


def make_traceable(dropout: Dropout | DropEdge) -> None:
    """The mask becomes a value of the graph, so the check can be given the one that was used."""
    dropout.draw = _seeded_quick_mask if dropout.draw is quick_mask else _uniform_mask
    if isinstance(dropout, Dropout):
        dropout.in_place = False


@dataclass
class OpaqueMatrix:
    handle: int
    shape: tuple[int, ...]
    stored: Tensor
    targets: Rows | None
    changed: Tensor | None = None  # values in place of the stored ones

    @property
    def device(self) -> torch.device:
        return self.stored.device

    def values(self) -> Tensor:
        return self.stored

    def with_values(self, values: Tensor) -> "OpaqueMatrix":
        return OpaqueMatrix(self.handle, self.shape, self.stored, self.targets, values)

    def masked(self, kept: Tensor) -> "OpaqueMatrix":
        return self.with_values(self.stored * kept)

    def __matmul__(self, x: Tensor) -> Tensor:
        return _product(x.to(self.stored.dtype), self.changed, self.handle, self.shape[0], False)


@torch.library.custom_op("gcnbench::product", mutates_args=())
def _product(x: Tensor, values: Tensor | None, handle: int, rows: int, transpose: bool) -> Tensor:
    matrix = _known[handle] if values is None else _known[handle].with_values(values)
    return matrix.multiply(x, transpose).contiguous()


@_product.register_fake
def _(x: Tensor, values: Tensor | None, handle: int, rows: int, transpose: bool) -> Tensor:
    return x.new_empty(rows, x.shape[1])


def _keep_matrix(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, values, handle, _, transpose = inputs
    ctx.save_for_backward(values)
    ctx.transposed = handle, len(x), not transpose


def _product_gradient(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return _product(gradient, *context.saved_tensors, *context.transposed), None, None, None, None


_product.register_autograd(_product_gradient, setup_context=_keep_matrix)


@dataclass
class OpaqueEdges:
    handle: int
    rows: int
    stored_edges: int
    receivers: Tensor
    targets: Rows | None

    def attend(self, sending: Tensor, receiving: Tensor, z: Tensor, dropout: Dropout) -> Tensor:
        arguments = operands(self, sending, receiving, z, dropout)
        return _attend(*arguments, self.handle, self.rows, self.stored_edges)[0]


@torch.library.custom_op("gcnbench::attention", mutates_args=())
def _attend(
    sending: Tensor,
    receiving: Tensor,
    z: Tensor,
    kept: Tensor | None,
    gain: float,
    handle: int,
    rows: int,
    edges: int,
) -> tuple[Tensor, Tensor]:
    return _known[handle].forward(sending, receiving, z, kept, gain)


@_attend.register_fake
def _(sending: Tensor, receiving: Tensor, z: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    (*_, rows, edges), (_, heads, width) = others, z.shape
    return z.new_empty(rows, heads * width), sending.new_empty(heads, edges)


@torch.library.custom_op("gcnbench::attention_backward", mutates_args=())
def _attend_backward(
    gradient: Tensor,
    attention: Tensor,
    sending: Tensor,
    receiving: Tensor,
    z: Tensor,
    kept: Tensor | None,
    gain: float,
    handle: int,
) -> tuple[Tensor, Tensor, Tensor]:
    return _known[handle].backward(gradient, attention, sending, receiving, z, kept, gain)


@_attend_backward.register_fake
def _(gradient: Tensor, attention: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
    return tuple(x.new_empty(x.shape) for x in inputs[:3])


def _keep_attention(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1], *inputs[:4])
    ctx.numbers = inputs[4:6]


def _attend_gradient(context: Any, gradient: Tensor, _: Any) -> tuple[Tensor | None, ...]:
    return *_attend_backward(gradient, *context.saved_tensors, *context.numbers), *[None] * 5


_attend.register_autograd(_attend_gradient, setup_context=_keep_attention)


def _uniform_mask(shape: Sequence[int], p: float, device: torch.device) -> Tensor:
    """What the compiler makes of torch's own dropout."""
    return torch.rand(shape, device=device) > p


def _seeded_quick_mask(shape: Sequence[int], p: float, device: torch.device) -> Tensor:
    """The compiler merges equal calls of an operator, so chance must come in as an argument."""
    return _quick_mask(torch.randint(2**62, ()), list(shape), p)


@torch.library.custom_op("gcnbench::quick_mask", mutates_args=())
def _quick_mask(seed: Tensor, shape: list[int], p: float) -> Tensor:
    return quick_mask(shape, p, seed.device, torch.Generator().manual_seed(int(seed)))


@_quick_mask.register_fake
def _(seed: Tensor, shape: list[int], p: float) -> Tensor:
    return seed.new_empty(shape, dtype=torch.bool)
