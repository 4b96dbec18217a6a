"""The tuned engines compute only the rows that reach the loss, and that changes nothing."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcnbench import UsageError
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.engines.variants import FEW_SAMPLES, INPUTS, OPTIONS, VARIANTS, variant_case
from tests.helpers import engine_class

NODES = 150
FIXED_EDGES = [name for name in VARIANTS if name not in (*FEW_SAMPLES, "drop_edge")]
FEATURES = {
    "identity": "",
    "dropped identity": "model.dropout=0.4",
    "dense": "graph.features=7 graph.weighted=true",
    "dropped dense": "graph.features=30 model.dropout=0.4",
    "sparse": INPUTS["sparse"],
}
SHAPES = {"plain": "model.layers=3", **OPTIONS}


def problem_of(variant, *overrides, training=6, edges=170, seed=0):
    share = f"graph.train_share={training / NODES} model.hidden=8 seed={seed}"
    case = variant_case(variant, share, *overrides)
    graph = random_graph(NODES, edges, seed, case.graph.weighted)
    return replace(make_problem(case, graph), checking=True)


def check(problem, engine="torch_tuned"):
    """Against float64. Returns the share of the rows that was computed."""
    built = []

    def build(own):
        built.append(engine_class(engine)(own))
        return built[-1]

    check_engine(build, problem)
    return built[0].computed_share


@pytest.mark.parametrize("variant", FIXED_EDGES)
@pytest.mark.parametrize("features", ["dropped identity", "sparse"])
def test_every_model_leaves_out_rows_and_matches_the_reference(variant, features):
    assert check(problem_of(variant, FEATURES[features])) < 0.5


@pytest.mark.parametrize("variant", ["sage", "gat", "residual"])
@pytest.mark.parametrize("options", ["ogb", "tuned", "all"])
def test_with_options(variant, options):
    problem = problem_of(variant, FEATURES["dropped dense"], OPTIONS[options])
    assert (check(problem, "torch_bag") == 1) == (options == "all")


@pytest.mark.slow
@settings(max_examples=60)
@given(
    variant=st.sampled_from(FIXED_EDGES),
    features=st.sampled_from(list(FEATURES)),
    shape=st.sampled_from(list(SHAPES)),
    training=st.sampled_from([1, 5, 30, 90, 145]),
    edges=st.sampled_from([0, 40, 170, 900]),
    seed=st.integers(0, 3),
)
def test_any_model_on_any_graph(variant, features, shape, training, edges, seed):
    words = FEATURES[features], SHAPES[shape]
    try:
        problem = problem_of(variant, *words, training=training, edges=edges, seed=seed)
    except UsageError:  # the model has no such option
        problem = problem_of(variant, words[0], training=training, edges=edges, seed=seed)
    assert training / NODES - 1e-9 <= check(problem) <= 1


@pytest.mark.parametrize(
    ("variant", "words", "rows"),
    [
        ("gcn", "", [5, 3, 1]),
        ("gcn", "model.norm=batch", [NODES, NODES, 1]),
        ("chebyshev", "", [9, 5, 1]),
        ("mlp", "", [1, 1, 1]),
        ("drop_edge", "", [NODES] * 3),
    ],
)
def test_each_layer_of_a_ring_has_the_rows_that_the_next_reads(variant, words, rows):
    ring = Graph.from_edges(NODES, np.array(nx.cycle_graph(NODES).edges))
    case = variant_case(variant, f"model.layers=3 graph.features=4 graph.train_share=1e-6 {words}")
    engine, produced = engine_class("torch_tuned")(make_problem(case, ring)), []
    for epilogue in engine._network.epilogues:
        epilogue.register_forward_hook(lambda _, __, output: produced.append(len(output)))
    engine.step(no_lap)
    assert produced == rows and engine.computed_share == pytest.approx(np.mean(rows) / NODES)
    assert len(engine.logits()) == NODES


def test_the_stock_engine_computes_every_row():
    assert check(problem_of("gcn"), "torch") is None


@pytest.mark.parametrize("variant", ["gcn", "sage", "gat"])
def test_in_bfloat16(variant):
    assert check(problem_of(variant, FEATURES["dense"], "precision=bfloat16")) < 0.5
