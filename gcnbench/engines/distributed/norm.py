"""Batch norm over the rows of all ranks. torch's `SyncBatchNorm` runs only on GPUs."""

from typing import Any

import torch
from torch import Tensor, nn

from gcnbench.engines.distributed.group import TorchProcessGroup


class RankBatchNorm(nn.Module):
    """It trains `norm`, whose running statistics stay the same on all ranks."""

    def __init__(self, group: TorchProcessGroup, norm: nn.BatchNorm1d) -> None:
        super().__init__()
        self.group, self.rows = group, 0  # of all ranks
        self.norm: Any = norm

    def forward(self, z: Tensor) -> Tensor:
        if not self.training:
            return self.norm(z)
        self.rows = self.rows or self.group.total(len(z))
        return _Normalised.apply(self, z, self.norm.weight, self.norm.bias)

    def mean(self, own_sums: Tensor) -> Tensor:
        return self.group.all_reduce(own_sums).div_(self.rows)


class _Normalised(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, batch: RankBatchNorm, z: Tensor, gain: Tensor, shift: Tensor) -> Any:
        norm, rows = batch.norm, batch.rows
        mean = batch.mean(z.sum(0))
        centred = z - mean
        variance = batch.mean(centred.square().sum(0))
        if rows > 1:
            norm.running_mean.lerp_(mean, norm.momentum)
            norm.running_var.lerp_(variance * rows / (rows - 1), norm.momentum)
        scale = (variance + norm.eps).rsqrt()
        context.batch = batch
        context.save_for_backward(normal := centred.mul_(scale), gain * scale)
        return torch.addcmul(shift, normal, gain)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        """The gradients of gain and shift are this rank's terms, like those of any weight."""
        (normal, scale), (gradient,) = context.saved_tensors, gradients
        to_gain, to_shift = (gradient * normal).sum(0), gradient.sum(0)
        slope, level = context.batch.mean(torch.stack([to_gain, to_shift]))
        to_z = torch.addcmul(gradient, normal, slope, value=-1).sub_(level).mul_(scale)
        return None, to_z, to_gain, to_shift
