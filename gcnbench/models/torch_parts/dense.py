"""Dense products in bfloat16 on a CPU without such instructions, where torch's own are slow."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

WIDENED_ROWS = 2048


def _cpu_has_bfloat16() -> bool:
    """torch reaches the instructions through oneDNN, which also claims what it only emulates."""
    flags = Path("/proc/cpuinfo")
    return torch.backends.mkldnn.is_available() and flags.exists() and "bf16" in flags.read_text()


CPU_HAS_BFLOAT16 = _cpu_has_bfloat16()


def is_emulated(h: Tensor) -> bool:
    return h.dtype == torch.bfloat16 and h.is_cpu and not CPU_HAS_BFLOAT16


def first_order_only() -> None:
    """For a backward pass that autograd cannot follow, and would take for a constant."""
    if torch.is_grad_enabled():
        raise NotImplementedError("the engines' own backward passes have no create_graph=True")


class WidenedProduct(torch.autograd.Function):
    """h @ weight in float32, a few rows at a time, so that h and the result stay in bfloat16."""

    @staticmethod
    def forward(context: Any, h: Tensor, weight: Tensor) -> Tensor:
        weight = weight.bfloat16().float()
        context.save_for_backward(h, weight)
        return _times(h, weight)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor]:
        first_order_only()
        (h, weight), (gradient,) = context.saved_tensors, gradients
        to_weight = torch.zeros_like(weight)
        for rows in _spans(h):
            to_weight.addmm_(h[rows].float().T, gradient[rows].float())
        return _times(gradient, weight.T) if context.needs_input_grad[0] else None, to_weight


def _times(h: Tensor, weight: Tensor) -> Tensor:
    out = h.new_empty(len(h), weight.shape[1])
    with torch.autocast("cpu", enabled=False):
        for rows in _spans(h):
            out[rows] = h[rows].float() @ weight
    return out


def _spans(h: Tensor) -> list[slice]:
    if torch.compiler.is_compiling():  # it would unroll the loop
        return [slice(None)]
    return [slice(start, start + WIDENED_ROWS) for start in range(0, len(h), WIDENED_ROWS)]
