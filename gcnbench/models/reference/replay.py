"""One forward pass of the reference, with what chance decided in the engine's."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.base.errors import Incorrect
from gcnbench.models.reference.sparse_gcn import KINK
from gcnbench.models.reference.tape import Value

MOST_KINK_PASSES = 16

Statistics = dict[int, np.ndarray]  # for each layer with batch norm, its means over its variances


@dataclass
class Replay:
    rate: float  # of dropout
    identity_features: bool
    masks: list[np.ndarray] | None = None  # in the order of their use; None drops nothing
    blocks: list[np.ndarray] = field(default_factory=list)  # of a mini-batch, one for each layer
    running: Statistics | None = None  # given for an evaluation
    kink: float = KINK

    def __post_init__(self) -> None:
        self.rates: list[float] = []  # of the masks that were asked for
        self.statistics: Statistics = {}  # of this batch
        self.kinks = 0
        self.flipped = -1  # which share of the ReLUs at their kink takes the other side, backwards

    def mask(self, rate: float, shape: tuple[int, ...]) -> Any:
        self.rates += [rate] if rate else []
        if not rate or self.masks is None:
            return 1.0
        mask = self.masks[len(self.rates) - 1]
        if mask.shape != shape:
            raise Incorrect(f"dropout mask {len(self.rates)} is {mask.shape}, and not {shape}")
        return mask

    def dropout(self, x: Any) -> Any:
        """Sparse features lose stored values."""
        if not self.rate:
            return x
        if sp.issparse(x):
            return sp.csr_array((self.dropout(x.data), x.indices, x.indptr), x.shape)
        gain = 1 if self.masks is None else 1 / (1 - self.rate)
        return x * (self.mask(self.rate, x.shape) * gain)

    def relu(self, x: Value) -> Value:
        """Counts the values so near 0 that float32 may give them either sign."""
        positive, size = x.data > 0, abs(x.data)
        places = np.flatnonzero((size > 0) & (size < self.kink * size.mean()))
        shares = (self.kinks + np.arange(len(places))) % MOST_KINK_PASSES
        self.kinks += len(places)

        def gated(gradient: np.ndarray) -> np.ndarray:
            gate = positive.copy()
            gate.flat[places] ^= shares == self.flipped
            return gradient * gate

        return Value(x.data * positive, (x, gated))
