"""A graph with whatever else its source provides."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp

from gcnbench.graphs.graph import Graph

UNUSED, TRAIN, VALIDATION, TEST = range(4)
UNLABELLED = -1


@dataclass
class Dataset:
    """What is None is made up for each case, from its seed."""

    graph: Graph
    features: np.ndarray | sp.csr_array | None = None  # float32, nodes x width, finite
    labels: np.ndarray | None = None  # int32 from 0, or UNLABELLED
    split: np.ndarray | None = None  # uint8; an unlabelled node is UNUSED
    self_loops: int = 0  # distinct ones that the source had; they are dropped
    notes: list[str] = field(default_factory=list)  # what was merged, dropped or ignored
