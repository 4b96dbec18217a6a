"""What one rank of `engine=distributed` holds and sends, on a uniform random graph.

Every term is an array of the engine; nothing is fitted. Sizes are counted in words of four bytes
for each of the rank's nodes.
"""

import math
from typing import NamedTuple

from gcnbench.base.targets import target_of
from gcnbench.models.gat import GAT
from gcnbench.models.gcn import GCN
from gcnbench.models.sage import Sage
from gcnbench.training.inputs import make_model, widths_of
from gcnbench.training.partition import has_node_rows
from gcnbench.training.settings import Settings

WORD = 4


class Rank(NamedTuple):
    own_rows: float
    fetched_rows: float  # in one product, from all other ranks in turn
    peak_bytes: float
    sent_bytes: float  # in an epoch


def can_estimate(case: Settings) -> bool:
    known = case.model.target in map(target_of, (GCN, Sage, GAT))
    return known and not (case.inference or case.model.options.get("drop_edge"))


def estimate(case: Settings, workers: int) -> Rank:
    graph, model = case.graph, make_model(case.model)
    own, degree = graph.nodes / workers, 2 * graph.edges / graph.nodes
    # Another rank's node is fetched unless none of its neighbours is ours, a Poisson zero.
    share = -math.expm1(-degree / workers) * (workers > 1)
    fetched = (workers - 1) * share
    parameters = model.all_parameters(widths_of(case, graph.features or graph.nodes))
    divided = [p for p in parameters if has_node_rows(p.name, graph.features or None)]
    shared = sum(math.prod(p.shape) for p in parameters if p not in divided)
    peak, exchanged = 1.0, 1.0
    return Rank(own, own * fetched, WORD * (own * peak + 4 * shared), WORD * own * fetched * exchanged)
