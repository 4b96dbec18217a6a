"""What the mini-batch models share: each layer of a batch sees a sample of the matrix's rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from gcnbench.models.model import Model

# Given the nodes whose outputs are needed, a sparser matrix that equals their rows on average.
Sampler = Callable[[np.ndarray, np.random.Generator], sp.csr_array]


@dataclass(frozen=True)
class Sampled(Model):
    batch_size: int = 1024
    inductive: bool = False  # train without the validation and test nodes

    needs_targets: ClassVar[bool] = False  # whether a layer reads its targets' own inputs

    def sampler(self, matrix: sp.csr_array) -> Sampler:
        raise NotImplementedError
