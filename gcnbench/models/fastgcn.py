"""FastGCN's layer sampling (Chen et al. 2018, arXiv:1801.10247).

    h'_i = relu(1/t Σ_u Â_iu / q(u) dropout(h_u) W),   t nodes u drawn with q(u) ∝ ‖Â_:u‖²

The shapes are those of `gcn`. Only nodes next to the layer's targets are drawn, since no other
adds anything; if there are no more than t, all are kept.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy.sparse as sp

from gcnbench.base.keys import Key
from gcnbench.models.sampled import Sampled, Sampler


@dataclass(frozen=True)
class FastGCN(Sampled):
    samples: Annotated[int, Key("Nodes drawn for each layer", ge=1)] = 4096

    def __post_init__(self) -> None:
        self.refuse("a layer of model=fastgcn does not read its targets' own inputs", "skip")

    def sampler(self, matrix: sp.csr_array) -> Sampler:
        # Â is symmetric, and its self-loops leave no row empty.
        importance = np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1])

        def sample(nodes: np.ndarray, rng: np.random.Generator) -> sp.csr_array:
            rows = matrix[nodes]
            candidates, which = np.unique(rows.indices, return_inverse=True)
            if len(candidates) > self.samples:
                chances = importance[candidates].astype(np.float64)
                chances /= chances.sum()
                drawn = rng.multinomial(self.samples, chances)
                rows.data *= (drawn / (self.samples * chances))[which]
                rows.eliminate_zeros()
            return rows

        return sample
