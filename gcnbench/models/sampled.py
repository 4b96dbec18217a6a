"""What the mini-batch models share: each layer of a batch sees a sample of the matrix's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from gcnbench.keys import Key
from gcnbench.models.model import Model

# Given the nodes whose outputs are needed, a sparser matrix that equals their rows on average.
Sampler = Callable[[np.ndarray, np.random.Generator], sp.csr_array]


@dataclass(frozen=True)
class Sampled(Model):
    batch_size: Annotated[int, Key("Training nodes in a batch", ge=1, always_in_id=True)] = 1024
    inductive: Annotated[
        bool, Key("Train without the validation and test nodes", always_in_id=True)
    ] = False

    needs_targets: ClassVar[bool] = False  # whether a layer reads its targets' own inputs

    def for_check(self, nodes: int) -> Self:
        return replace(self, batch_size=nodes)  # each step is judged, so an epoch is one step

    def sampler(self, matrix: sp.csr_array) -> Sampler:
        raise NotImplementedError
