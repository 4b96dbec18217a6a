"""Dropout whose masks do not depend on how the rows are divided."""

import numpy as np
import torch
from torch import Tensor

from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.models.torch_parts.dropout import quick_mask
from gcnbench.training.problem import Problem

BLOCK = 2**18  # cells that share a seed


class Dropout:
    """For one layer's input, of which this rank holds an array of `shape`."""

    def __init__(
        self, group: TorchProcessGroup, problem: Problem, depth: int, shape: tuple[int, ...]
    ) -> None:
        self.rate, self.gain = problem.dropout, 1 / (1 - problem.dropout)
        self.group, self.shape, self.stream = group, shape, (problem.seed, depth)
        self.cells, self.total = group.span(int(np.prod(shape)))
        self.generator = torch.Generator(group.device)

    def apply(self, x: Tensor, epoch: int | None) -> Tensor:
        """In place. Without an epoch, nothing is dropped."""
        if not self.rate or epoch is None:
            return x
        first, stop = self.cells.start, self.cells.stop
        for start in range(first - first % BLOCK, stop, BLOCK):
            seed = np.random.SeedSequence([*self.stream, epoch, start]).generate_state(1, np.uint64)
            self.generator.manual_seed(int(seed[0]))
            size = min(BLOCK, self.total - start)
            kept = quick_mask((size,), self.rate, x.device, self.generator).view(torch.uint8)
            low, high = max(start, first), min(start + BLOCK, stop)
            own = x.view(-1)[low - first : high - first]
            own.mul_(kept[low - start : high - start]).mul_(self.gain)
        return x

    def mask(self, epoch: int) -> np.ndarray:
        return self.apply(self.group.zeros(*self.shape).fill_(1), epoch).cpu().numpy() > 0
