"""GraphSAGE with neighbour sampling (Hamilton et al. 2017, arXiv:1706.02216).

    h'_i = relu(z_i W0 + mean of z_j W1 over `fanout` neighbours j),   z = dropout(h)

The shapes are those of `sage`. Neighbours are drawn with replacement; a node that has no more
than `fanout` keeps them all.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import scipy.sparse as sp

from gcnbench.base.keys import Key
from gcnbench.models.sage import Sage
from gcnbench.models.sampled import Sampled, Sampler


@dataclass(frozen=True)
class SampledSage(Sampled, Sage):
    fanout: Annotated[int, Key("Neighbours drawn for a node and layer", ge=1)] = 10

    needs_targets = True

    def sampler(self, matrix: sp.csr_array) -> Sampler:
        def sample(nodes: np.ndarray, rng: np.random.Generator) -> sp.csr_array:
            starts = matrix.indptr[nodes]
            degrees = matrix.indptr[nodes + 1] - starts
            counts = np.minimum(degrees, self.fanout)
            indptr = np.concatenate([[0], counts.cumsum()])
            row = np.repeat(np.arange(len(nodes)), counts)
            places = np.arange(len(row)) - indptr[row]
            crowded = degrees[row] > self.fanout
            places[crowded] = rng.integers(degrees[row[crowded]])
            entries = (1 / counts[row]).astype(np.float32), matrix.indices[starts[row] + places]
            return sp.csr_array((*entries, indptr), (len(nodes), matrix.shape[1]))

        return sample
