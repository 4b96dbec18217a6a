"""What stands between a convolution and its activation: bias, skip and norm."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn

from gcnbench.models.torch_parts.dense import is_emulated
from gcnbench.models.torch_parts.sparse import Aggregated, at_targets, matmul, writable

NORMS = {"batch": nn.BatchNorm1d, "layer": nn.LayerNorm}


class Epilogue(nn.Module):
    """norm(z + bias + h @ skip), where z is the convolution of h. Any of the three may be None."""

    def __init__(
        self, bias: Tensor | None = None, skip: Tensor | None = None, norm: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.bias = None if bias is None else nn.Parameter(bias)
        self.skip = None if skip is None else nn.Parameter(skip)
        self.norm: Any = norm
        self.in_place = False
        self.inference = False  # if set, no gradient needs the input of batch norm

    @classmethod
    def of_layer(cls, depth: int, weights: Mapping[str, Tensor], kind: str | None) -> Self:
        norm = None
        if kind and (scale := weights.get(f"norm_weight_{depth}")) is not None:
            norm = NORMS[kind](len(scale), device=scale.device, dtype=scale.dtype)
            norm.weight, norm.bias = map(nn.Parameter, (scale, weights[f"norm_bias_{depth}"]))
        return cls(weights.get(f"bias_{depth}"), weights.get(f"skip_{depth}"), norm)

    @property
    def mixes_rows(self) -> bool:
        return isinstance(self.norm, nn.BatchNorm1d)

    def forward(
        self, z: Tensor, h: Any, adjacency: Any, bias: Tensor | None, root: Tensor | None
    ) -> Tensor:
        """`bias` and `root` are the convolution's own, and are added to this bias and skip."""
        bias, skip = _sum(self.bias, bias), _sum(self.skip, root)
        if skip is not None:
            z = self._add_product(z, h.own if isinstance(h, Aggregated) else h, skip, adjacency)
        if self.mixes_rows and self.inference:
            return self._running_norm(z, bias)
        if self.mixes_rows and self.training:
            if len(z) == 1:  # torch refuses a batch of one row, which equals its mean
                return (0 * (z if bias is None else z + bias) * self.norm.weight) + self.norm.bias
            if self.in_place and bias is not None:
                return self._batch_norm(z, bias)
        if bias is not None:
            z = writable(z).add_(bias.to(z.dtype)) if self.in_place else z + bias.to(z.dtype)
        return z if self.norm is None else self.norm(z).to(z.dtype)

    def _add_product(self, z: Tensor, h: Any, weight: Tensor, adjacency: Any) -> Tensor:
        if not isinstance(h, Tensor):
            return z + at_targets(matmul(h, weight), adjacency, len(z))
        h = at_targets(h, adjacency, len(z))
        if self.in_place and not is_emulated(h):
            return z.addmm_(h, weight.to(z.dtype))
        return z + matmul(h, weight)

    def _running_norm(self, z: Tensor, bias: Tensor | None) -> Tensor:
        """Bias and batch norm in one pass over z."""
        norm = self.norm
        mean = norm.running_mean if bias is None else norm.running_mean - bias
        if z.dtype != mean.dtype:  # in place, torch would widen all of z first
            arguments = mean, norm.running_var, norm.weight, norm.bias
            return torch.nn.functional.batch_norm(z, *arguments, eps=norm.eps).to(z.dtype)
        gain, z = norm.weight * (norm.running_var + norm.eps).rsqrt(), writable(z)
        return torch.addcmul(norm.bias - mean * gain, z, gain, out=z)

    def _batch_norm(self, z: Tensor, bias: Tensor) -> Tensor:
        """The batch's mean would take the bias away again, so only the running mean gets it."""
        norm, momentum = self.norm, self.norm.momentum
        norm.running_mean.add_(bias.detach(), alpha=momentum / (1 - momentum))
        shift = norm.bias + 0 * bias  # Adam decays only what has a gradient
        statistics = norm.running_mean, norm.running_var
        return torch.nn.functional.batch_norm(
            z, *statistics, norm.weight, shift, True, momentum, norm.eps
        )


def _sum(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    return second if first is None else first if second is None else first + second
