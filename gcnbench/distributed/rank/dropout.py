"""Dropout whose masks do not depend on how the rows are divided."""

import numpy as np
import torch
from torch import Tensor

from gcnbench.distributed.rank.team import Team
from gcnbench.training.protocol import Problem

BLOCK = 2**18  # cells that share a seed


class Dropout:
    """For one layer's input, of which this rank holds an array of `shape`."""

    def __init__(self, team: Team, problem: Problem, depth: int, shape: tuple[int, ...]) -> None:
        self.rate, self.gain = problem.dropout, 1 / (1 - problem.dropout)
        self.team, self.shape, self.stream = team, shape, (problem.seed, depth)
        bounds = team.bounds(int(np.prod(shape)))
        self.first, self.stop, self.total = bounds[team.rank], bounds[team.rank + 1], bounds[-1]
        self.generator = torch.Generator(team.device)

    def apply(self, x: Tensor, epoch: int | None) -> Tensor:
        """In place. Without an epoch, nothing is dropped."""
        if not self.rate or epoch is None:
            return x
        for start in range(self.first - self.first % BLOCK, self.stop, BLOCK):
            seed = np.random.SeedSequence([*self.stream, epoch, start]).generate_state(1, np.uint64)
            self.generator.manual_seed(int(seed[0]))
            size = min(BLOCK, self.total - start)
            draws = torch.rand(size, generator=self.generator, device=x.device)
            low, high = max(start, self.first), min(start + BLOCK, self.stop)
            factors = draws[low - start : high - start].ge_(self.rate).mul_(self.gain)
            x.view(-1)[low - self.first : high - self.first].mul_(factors)
        return x

    def mask(self, epoch: int) -> np.ndarray:
        return self.apply(self.team.zeros(*self.shape).fill_(1), epoch).cpu().numpy() > 0
