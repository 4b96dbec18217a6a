"""Dropout of features and of edges. Each can keep the masks that it draws, for the check."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gcnbench.models.torch_parts.dense import first_order_only
from gcnbench.models.torch_parts.sparse import Rows, writable

Draw = Callable[[Sequence[int], float, torch.device], Tensor]  # which values of a shape are kept

PIECE = 2**17  # values for each thread, few enough to stay in its cache


def bernoulli_mask(shape: Sequence[int], p: float, device: torch.device) -> Tensor:
    return torch.empty(shape, dtype=torch.bool, device=device).bernoulli_(1 - p)


def quick_mask(
    shape: Sequence[int], p: float, device: torch.device, generator: torch.Generator | None = None
) -> Tensor:
    """Each 64-bit draw decides eight values, or four if p is no multiple of 1/256."""
    size, bits = math.prod(shape), 8 if (p * 256).is_integer() else 16
    words = torch.empty(-(-size * bits // 64), dtype=torch.int64, device=device)
    words.random_(-(2**63), None, generator=generator)
    numbers = words.view(torch.int8 if bits == 8 else torch.int16)[:size].view(*shape)
    numbers.ge_(min(round(p * 2**bits), 2**bits - 1) - 2 ** (bits - 1))
    return numbers.view(torch.bool) if bits == 8 else numbers.bool()


class Dropout(nn.Dropout):
    """`nn.Dropout` that takes the matrices of `sparse` too, and drops their values."""

    def __init__(self, p: float) -> None:
        super().__init__(p)
        self.masks: list[Tensor] | None = None  # if set, it gains each mask
        self.rows: Rows | None = None  # those that it is given in training, if not all
        self.draw: Draw | None = None  # if set, it replaces torch's dropout
        self.in_place = False  # for a result that goes into a product, whose gradient is ours alone

    @property
    def active(self) -> bool:
        return self.p > 0 and self.training

    @property
    def gain(self) -> float:
        return 1 / (1 - self.p)

    def forward(self, x: Any) -> Any:
        if not self.active:
            return x
        if not isinstance(x, Tensor):
            return x.with_values(self.forward(x.values()))
        if self.in_place:
            return self.after(nn.Identity(), x.clone())
        if self.draw is not None:
            return x * self.mask(x.shape, x.device) * self.gain
        if self.masks is not None:  # draw the mask that torch is about to draw
            with torch.random.fork_rng([x.device] if x.is_cuda else []):
                self._record(functional.dropout(torch.ones_like(x), self.p) > 0)
        return functional.dropout(x, self.p)

    def after(self, activation: nn.Module, z: Tensor) -> Tensor:
        """dropout(activation(z)), which may overwrite z."""
        if not (self.active and self.in_place):
            return self(activation(z))
        if not isinstance(activation, nn.ReLU | nn.ELU | nn.Identity):
            return self(activation(z))
        kept = self.mask(z.shape, z.device)
        return _ActivatedDropout.apply(writable(z), kept, self.gain, type(activation))

    def mask(self, shape: Sequence[int], device: torch.device) -> Tensor:
        kept = (self.draw or bernoulli_mask)(tuple(shape), self.p, device)
        self._record(kept)
        return kept

    def _record(self, kept: Tensor) -> None:
        """The reference computes more than just `rows`, so the others are given flags too."""
        if self.masks is None:
            return
        if (rows := self.rows) is not None:
            whole = torch.rand(rows.total, *kept.shape[1:], device=kept.device) >= self.p
            kept = whole.index_put((rows.numbers,), kept)
        self.masks.append(kept)


class _ActivatedDropout(torch.autograd.Function):
    """In place and a piece at a time. ReLU's result shows what was kept, so no mask is stored."""

    @staticmethod
    def forward(context: Any, z: Tensor, kept: Tensor, gain: float, activation: type) -> Tensor:
        kept = kept.view(torch.uint8)  # torch converts bytes faster than flags
        relu, elu = issubclass(activation, nn.ReLU), issubclass(activation, nn.ELU)
        for piece, flags in _pieces(z, kept):
            if relu or elu:
                (torch.relu_ if relu else functional.elu_)(piece)
            piece.mul_(flags).mul_(gain)
        context.gain = gain
        context.mark_dirty(z)
        context.save_for_backward(z if relu or elu else None, None if relu else kept)
        return z

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        first_order_only()
        (out, kept), gain, aten = context.saved_tensors, context.gain, torch.ops.aten
        if kept is None:
            for piece, result in _pieces(gradients[0], out):
                aten.threshold_backward(piece, result, 0, grad_input=piece).mul_(gain)
        elif out is None:
            for piece, flags in _pieces(gradients[0], kept):
                piece.mul_(flags).mul_(gain)
        else:
            for piece, result, flags in _pieces(gradients[0], out, kept):
                aten.elu_backward(piece, 1, gain, 1, True, result, grad_input=piece).mul_(flags)
        return gradients[0], None, None, None


def _pieces(*arrays: Tensor) -> Iterator[tuple[Tensor, ...]]:
    rows = max(1, PIECE * torch.get_num_threads() // math.prod(arrays[0].shape[1:]))
    return zip(*(array.split(rows) for array in arrays), strict=True)


class DropEdge(nn.Module):
    """Leaves out a share `p` of a symmetric matrix's edges, each in both directions at once."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p
        self.masks: list[Tensor] | None = None
        self.draw: Draw = bernoulli_mask

    def precompute(self, adjacency: Any) -> None:
        """Number the edges in the order of `Graph.edge_list`. The entries are sorted by row."""
        rows, columns = adjacency.indices()
        upper = rows < columns
        numbers = upper.cumsum(0) - 1
        self.edge_of_entry = torch.where(upper, numbers, numbers[columns.argsort(stable=True)])

    def forward(self, adjacency: Any) -> Any:
        if not (self.p and self.training):
            return adjacency
        kept = self.draw((len(self.edge_of_entry) // 2,), self.p, self.edge_of_entry.device)
        if self.masks is not None:
            self.masks.append(kept)
        return adjacency.masked(kept.index_select(0, self.edge_of_entry))
