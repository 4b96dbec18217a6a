"""One forward pass of the reference, with what chance decided in the engine's."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.errors import Incorrect
from gcnbench.reference.sparse_gcn import KINK

MOST_KINK_PASSES = 16


@dataclass
class Replay:
    rate: float  # of dropout
    identity_features: bool
    masks: list[np.ndarray] | None = None  # in the order of their use; None drops nothing
    blocks: list[Tensor] = field(default_factory=list)  # of a mini-batch, one for each layer
    flipped: int = -1  # which share of the ReLUs at their kink takes the other side

    def __post_init__(self) -> None:
        self.rates: list[float] = []  # of the masks that were asked for
        self.kinks = 0

    def mask(self, rate: float, shape: tuple[int, ...]) -> Tensor:
        self.rates += [rate] if rate else []
        if not rate or self.masks is None:
            return torch.ones(shape, dtype=torch.float64)
        mask = self.masks[len(self.rates) - 1]
        if mask.shape != shape:
            raise Incorrect(f"dropout mask {len(self.rates)} is {mask.shape}, and not {shape}")
        return torch.tensor(mask, dtype=torch.float64)

    def dense(self, x: Any) -> Tensor:
        return torch.tensor(x.toarray()) if sp.issparse(x) else x

    def dropout(self, x: Any) -> Tensor:
        """Sparse features lose stored values, and come out dense."""
        gain = 1 if self.masks is None else 1 / (1 - self.rate)
        if not sp.issparse(x):
            return x * self.mask(self.rate, tuple(x.shape)) * gain
        values = x.data * self.mask(self.rate, x.data.shape).numpy() * gain
        return self.dense(sp.csr_array((values, x.indices, x.indptr), x.shape))

    def relu(self, x: Tensor) -> Tensor:
        """Counts the values so near 0 that float32 may give them either sign."""
        positive, size = x > 0, x.detach().abs()
        for place in ((size > 0) & (size < KINK * size.mean())).nonzero():
            positive[tuple(place)] ^= self.kinks % MOST_KINK_PASSES == self.flipped
            self.kinks += 1
        return x * positive
