"""`graph=power_law`: Chung and Lu's model, with expected degrees that follow a power law."""

from typing import Annotated

import numpy as np

from gcnbench.base.keys import Key
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.pairs import drawn_graph


def power_law_graph(
    nodes: int,
    edges: int,
    seed: int,
    weighted: bool = False,
    exponent: Annotated[float, Key("Of the power law of the degrees", gt=2)] = 2.5,
) -> Dataset:
    """An edge ends at the node of rank r in proportion to about r^(-1 / (exponent - 1))."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(nodes).astype(np.int32)  # hubs side by side would share cache lines
    power = 1 - 1 / (exponent - 1)

    def ends(count: int) -> np.ndarray:
        ranks = (1 + rng.random(count) * ((nodes + 1) ** power - 1)) ** (1 / power) - 1
        return names[ranks.astype(np.int64).clip(0, nodes - 1)]

    return drawn_graph(rng, nodes, edges, weighted, lambda count: (ends(count), ends(count)))
