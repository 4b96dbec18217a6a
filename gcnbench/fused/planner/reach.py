"""The rows of each node that reach the loss, as hops from the training nodes."""

import math
from collections.abc import Sequence
from statistics import fmean

from gcnbench.fused.planner.nodes.loss import CrossEntropy
from gcnbench.fused.planner.nodes.pointwise import Pointwise
from gcnbench.fused.planner.scheduler import Node
from gcnbench.fused.planner.sizes import Sizes
from gcnbench.models import operations as op


def most_hops(result: op.Value) -> int:
    """From the features to the result."""
    hops: dict[op.Value, int] = {}
    for value in op.ordered([result]):
        before = max((hops[x] for x in value.inputs), default=0)
        hops[value] = before + isinstance(value, op.Aggregate | op.Attend)
    return hops[result]


def rows_of(nodes: Sequence[Node], sizes: Sizes) -> dict[Node, int]:
    """A gradient has the rows in which it can be other than zero, and any other node those that
    its readers need. `nodes` has each after its inputs."""
    gradients: dict[Node, float] = {}
    for node in nodes:
        arriving = [gradients[x] for x in node.inputs if x in gradients]
        if arriving or isinstance(node, CrossEntropy):
            gradients[node] = max(arriving, default=0) + node.hops
    hops = dict(gradients)
    for node in reversed(nodes):
        needed = hops[node] + (0 if node in gradients else node.hops)
        for x in node.inputs:
            if x not in gradients:
                hops[x] = max(needed, hops.get(x, 0))
    return {node: sizes.within(math.inf if node.is_fixed else hops[node]) for node in nodes}


def computed_share(rows: dict[Node, int], sizes: Sizes) -> float:
    """The mean over the layers, each of which ends in an activation, a norm or the loss."""
    outputs = {
        node.inputs[0]
        for node in rows
        if isinstance(node, CrossEntropy)
        or (isinstance(node, Pointwise) and (node.norm or node.function != "none"))
    }
    return fmean(rows[node] for node in outputs) / sizes.nodes
