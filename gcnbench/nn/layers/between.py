"""The norms, activations and dropout between convolutions, alone or in one pass."""

from typing import Any

import torch
from torch import Tensor, nn

from gcnbench.fused.kernels.cpu.steps.norms import NORM_EPSILON
from gcnbench.nn.layers import functional, operators
from gcnbench.nn.layers.base import has_hooks

FUNCTIONS = {type(None): "none", nn.Identity: "none", nn.ReLU: "relu", nn.Tanh: "tanh"}


class Dropout(nn.Dropout):
    """It stores no mask."""

    def lacks_kernels(self) -> str | None:
        return "inplace=True" if self.inplace else None

    def rate(self) -> float:
        return float(self.p) if self.training else 0.0

    def forward(self, input: Tensor) -> Tensor:
        if self.lacks_kernels() or not (0 < self.rate() < 1 and functional.kernels_take(input)):
            return super().forward(input)
        return _activate(input, "none", self.rate())


class LayerNorm(nn.LayerNorm):
    def lacks_kernels(self) -> str | None:
        if len(self.normalized_shape) != 1:
            return "its normalized_shape"
        return _unusual(self)

    def takes(self, x: Tensor) -> bool:
        return _takes(self, x)

    def activate(self, x: Tensor, function: str, rate: float) -> Tensor:
        return _activate(x, function, rate, self.weight, self.bias, None, "layer")

    def forward(self, input: Tensor) -> Tensor:
        return self.activate(input, "none", 0.0) if self.takes(input) else super().forward(input)


class BatchNorm1d(nn.BatchNorm1d):
    def lacks_kernels(self) -> str | None:
        return _unusual(self) if self.track_running_stats else "track_running_stats=False"

    def takes(self, x: Tensor) -> bool:
        running = (self.running_mean, x.shape[-1:]), (self.running_var, x.shape[-1:])
        return _takes(self, x) and x.shape[0] > 1 and functional.are_weights(*running)

    def activate(self, x: Tensor, function: str, rate: float) -> Tensor:
        mean, variance, batches = self.running_mean, self.running_var, self.num_batches_tracked
        assert mean is not None and variance is not None and batches is not None
        if not self.training:
            statistics = torch.stack([mean, variance])
            return _activate(x, function, rate, self.weight, self.bias, statistics, "batch")
        inputs = x, self.weight, self.bias, None, functional.dropout_keys(rate)
        out, measured = operators.activate(*inputs, "batch", function, rate)
        batches.add_(1)
        momentum = 1 / batches if self.momentum is None else self.momentum
        mean.lerp_(measured[0], momentum)
        variance.lerp_(measured[1] * x.shape[0] / (x.shape[0] - 1), momentum)
        return out

    def forward(self, input: Tensor) -> Tensor:
        return self.activate(input, "none", 0.0) if self.takes(input) else super().forward(input)


def _unusual(norm: LayerNorm | BatchNorm1d) -> str | None:
    if norm.weight is None or norm.bias is None:
        return "its lack of a weight or a bias"
    return "its eps" if norm.eps != NORM_EPSILON else None


def _takes(norm: LayerNorm | BatchNorm1d, x: Tensor) -> bool:
    if norm.lacks_kernels() or not functional.kernels_take(x):
        return False
    return functional.are_weights((norm.weight, x.shape[1:]), (norm.bias, x.shape[1:]))


def _activate(
    x: Tensor, function: str, rate: float, gain: Tensor | None = None, shift: Tensor | None = None,
    statistics: Tensor | None = None, norm: str = "none",
) -> Tensor:  # fmt: skip
    keys = functional.dropout_keys(rate)
    return operators.activate(x, gain, shift, statistics, keys, norm, function, rate)[0]


def function_of(activation: Any) -> str | None:
    """The kernels' name for it, if they have it."""
    if isinstance(activation, nn.Module) and has_hooks(activation):
        return None
    if type(activation) is nn.ELU and activation.alpha == 1:
        return "elu"
    return FUNCTIONS.get(type(activation))


def in_one_pass(x: Tensor, norm: Any, activation: Any, dropout: Any) -> Tensor:
    """dropout(activation(norm(x))). A module that the kernels cannot stand in for is called."""
    function = function_of(activation)
    ours = type(dropout) is Dropout and not has_hooks(dropout) and dropout.rate() < 1
    if not (function and ours and functional.kernels_take(x)):
        x = norm(x)
        return dropout(x if activation is None else activation(x))
    if type(norm) in (LayerNorm, BatchNorm1d) and not has_hooks(norm) and norm.takes(x):
        return norm.activate(x, function, dropout.rate())
    x = norm(x)
    if not functional.kernels_take(x):
        return dropout(x if activation is None else activation(x))
    return _activate(x, function, dropout.rate())
