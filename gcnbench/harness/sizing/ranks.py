"""What one rank of `engine=distributed` holds and sends, on a uniform random graph.

Every term is an array of the engine; nothing is fitted.
"""

import math
from typing import NamedTuple

FLOAT = INDEX = 4
PER_NODE = 28  # row offset and label (8 each); degree scale, weight in the loss, dropout factor


class Rank(NamedTuple):
    own_rows: float
    fetched_rows: float
    peak_bytes: float
    sent_bytes: float  # in an epoch


def estimate(nodes: int, edges: int, workers: int, widths: list[int], features: float = 0) -> Rank:
    """`widths` are the layers' outputs. `features` is the floats of a node; 0 is the identity."""
    own, entries = nodes / workers, 2 * edges / workers
    # Another rank's node is fetched unless none of its neighbours is ours, a Poisson zero.
    fetched = (nodes - own) * -math.expm1(-entries / nodes)
    inputs = own * (features or 3 * widths[0]) * FLOAT  # or the first weight, with Adam's moments
    activations = own * sum(widths) * FLOAT
    table = (own + fetched) * max(widths) * FLOAT
    structure = (entries + fetched) * INDEX + own * PER_NODE
    peak = inputs + activations + table + structure
    return Rank(own, fetched, peak, 2 * fetched * sum(widths) * FLOAT)
