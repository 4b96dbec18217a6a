"""What one rank of `engine=distributed` holds and sends, on a uniform random graph.

Every term but `BUFFERS` is an array of the engine, counted in words of four bytes for each of the
rank's nodes.
"""

import math
from typing import NamedTuple

from gcnbench.base.targets import load_target, target_of
from gcnbench.models.gat import GAT
from gcnbench.models.gcn import GCN
from gcnbench.models.layers import Widths
from gcnbench.models.model import Model
from gcnbench.models.sage import Sage
from gcnbench.training.partition import has_node_rows
from gcnbench.training.settings import Settings

WORD = 4
BUFFERS = 14 * 2**20  # measured: those of BLAS, and small arrays that the allocator keeps
WIDEST = 256  # columns in one exchange, as in the engine, which the parent cannot import


class Rank(NamedTuple):
    own_rows: float
    fetched_rows: float  # in one product, from all other ranks in turn
    peak_bytes: float
    sent_bytes: float  # in an epoch


def can_estimate(case: Settings) -> bool:
    known = case.model.target in map(target_of, (GCN, Sage, GAT))
    return known and not (case.inference or case.model.options.get("drop_edge"))


def estimate(case: Settings, workers: int) -> Rank:
    graph, spec = case.graph, case.model
    model: Model = load_target(spec.target)(**spec.options)
    own, degree = graph.nodes / workers, 2 * graph.edges / graph.nodes
    # Another rank's node is fetched unless none of its neighbours is ours, a Poisson zero.
    share = -math.expm1(-degree / workers) * (workers > 1)
    fetched = (workers - 1) * share
    widths = Widths(graph.features or graph.nodes, spec.hidden, graph.classes, spec.layers)
    parameters = model.all_parameters(widths)
    divided = [p for p in parameters if has_node_rows(p.name, graph.features or None)]
    shared = sum(math.prod(p.shape) for p in parameters if p not in divided)
    node_weights = sum(parameter.shape[1] for parameter in divided)

    given = degree * (1 + graph.weighted) + 4  # the rank's rows of the graph, and its labels
    if isinstance(model, GAT):
        blocks = 8 * (degree + 1) + 3 * fetched + 3
    else:
        blocks = degree * (1 + (graph.weighted and model.propagation.weighted)) + 2 * fetched + 3
    features = graph.features * (1 if graph.feature_density == 1 else 6 * graph.feature_density)
    passes = _Passes(case, model, workers, share)
    set_up = given + node_weights + max(degree * (0.75 + 5 / workers), passes.set_up)
    epoch = 2 + 3 * node_weights + passes.peak
    peak = own * (blocks + features + max(set_up, epoch)) + 4 * shared
    sent = own * fetched * passes.exchanged + 2 * (workers - 1) / workers * shared
    return Rank(own, own * fetched, WORD * peak + BUFFERS, WORD * sent)


class _Passes:
    """Follows the layers' arrays through the forward pass, and back."""

    def __init__(self, case: Settings, model: Model, workers: int, share: float) -> None:
        graph, spec = case.graph, case.model
        self.set_up = self.peak = self.exchanged = 0.0
        in_flight = max(1, 2 * share)  # a scaled copy of the own rows, or those sent and received
        dense = graph.features > 0 and graph.feature_density == 1
        dropped = bool(spec.dropout and model.input_dropout)
        kept = dropped * graph.features * (1 if dense else 2 * graph.feature_density)
        inputs, hidden = graph.features, model.hidden_width(spec.hidden)
        for depth in range(spec.layers):
            is_hidden = model.head or depth < spec.layers - 1
            outputs = hidden if is_hidden else graph.classes
            beside = outputs * (isinstance(model, Sage) + (is_hidden and model.skip) > 0)
            if isinstance(model, GAT):
                heads = model.heads if is_hidden else 1
                scores = (2 * graph.edges / graph.nodes + 1) * heads
                saved = outputs + 3 * scores + bool(spec.dropout) * (1.25 * scores + outputs / 4)
                of_a_block = 2 * scores / workers + 2 * outputs / heads
                working = saved + outputs * (2 + in_flight) + scores + of_a_block
                self.exchanged += 3 * outputs + 2 * heads
            elif not depth and dense and not dropped:  # the features are aggregated once
                self.set_up = inputs + min(inputs, WIDEST) * (in_flight + (inputs > WIDEST))
                saved, working = inputs * bool(beside), 0
            else:  # on the narrower side
                first = inputs < (outputs if depth else 2 * outputs * dense)
                width = inputs if first else outputs
                saved, working = inputs * first, width * (2 + in_flight) + beside
                self.exchanged += width * (1 if first and not depth else 2)
            after = outputs * (1 + (is_hidden and bool(model.norm)))
            self.peak = max(self.peak, kept + working, kept + saved + after + outputs)
            kept, inputs = kept + saved + after, outputs
