"""Dropout masks that do not depend on how the rows are divided."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.models.torch_parts.dropout import quick_mask

BLOCK = 2**18  # cells that share a seed


class RankMasks:
    """The `draw` of one `Dropout`: this rank's run of the cells of a mask for all ranks."""

    def __init__(self, group: TorchProcessGroup, *seed: int) -> None:
        self.group, self.seed, self.drawn = group, seed, 0
        self.generator = torch.Generator(group.device)

    def __call__(self, shape: Sequence[int], p: float, device: torch.device) -> Tensor:
        if not self.drawn:  # the shape never changes
            self.cells, self.total = self.group.span(math.prod(shape))
        self.drawn += 1
        first, stop = self.cells.start, self.cells.stop
        kept = torch.empty(stop - first, dtype=torch.bool, device=device)
        for start in range(first - first % BLOCK, stop, BLOCK):
            seeds = np.random.SeedSequence([*self.seed, self.drawn, start])
            self.generator.manual_seed(int(seeds.generate_state(1, np.uint64)[0]))
            block = quick_mask((min(BLOCK, self.total - start),), p, device, self.generator)
            low, high = max(start, first), min(start + BLOCK, stop)
            kept[low - first : high - first] = block[low - start : high - start]
        return kept.view(*shape)
