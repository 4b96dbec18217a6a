"""`gcnbench.plan`: what `fit` would do with data of some size."""

import inspect
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.base.keys import Declaration, Key, keys_of
from gcnbench.fitting.choice import kernels_take
from gcnbench.fitting.keywords import read_keywords, read_values
from gcnbench.fused.planner.plan import Plan
from gcnbench.fused.planner.sizes import Sizes
from gcnbench.fused.runner.network import plan_model
from gcnbench.graphs.sizes import MAX_NODES, pairs
from gcnbench.models.layers import Widths
from gcnbench.models.operations import Input
from gcnbench.training.inputs import make_model
from gcnbench.training.settings import GraphSpec

_SIZES = {
    "nodes": Declaration(int, Key("", ge=1, le=MAX_NODES), None),
    "edges": Declaration(int, Key("", ge=0), None),
    **{key: keys_of(GraphSpec)[key] for key in ("features", "feature_density", "classes")},
}


def plan(
    nodes: int,
    edges: int,
    features: int = 0,
    classes: int = 2,
    *,
    feature_density: float = 1.0,
    inference: bool = False,
    model: str | None = None,
    recipe: str | None = None,
    **keys: Any,
) -> Plan:
    """The passes and arrays of an epoch on our kernels, or of a forward pass with `inference`.

    Print it, or read its `peak_bytes`. Nothing of that size is allocated. `edges` counts each
    undirected edge once, 0 `features` are the identity, and `keys` are those of `fit`.
    """
    given = dict(zip(_SIZES, (nodes, edges, features, feature_density, classes), strict=True))
    nodes, edges, features, density, classes = read_values(_SIZES, given).values()
    if edges > pairs(nodes):
        raise UsageError(f"edges={edges}: {nodes:,} nodes have at most {pairs(nodes):,} edges")
    settings = read_keywords(model, recipe, keys, inspect.signature(plan).parameters)
    spec, graph, own = settings.model, settings.graph, make_model(settings.model)
    widths = Widths(features or nodes, spec.hidden, classes, spec.layers)
    if not kernels_take(own, widths, inference):
        raise UsageError(f"model={spec.name}: with these keys it runs on torch, and has no plan")
    share = graph.train_share
    if graph.labels_per_class:
        share = min(graph.labels_per_class * classes / nodes, 1)
    sizes = Sizes(
        nodes, edges, settings.threads, settings.precision, spec.dropout, share, graph.weighted
    )
    x = Input((), features, "dense" if density == 1 else "sparse", density) if features else None
    return plan_model(own, widths, x, sizes, inference)
