"""Only the rows that reach the loss are computed."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

import gcnbench
from gcnbench.engines.fused import FusedEngine
from gcnbench.graphs.reach import expected_counts, reach_of
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from tests.helpers import case_of

FEW = "graph.train_share=0.05", "graph.labels=random", "graph.classes=3", "threads=2"
PAPERS = 111_059_956, 1_615_685_872, 1_207_179 / 111_059_956


def hops_of(problem):
    starts = np.flatnonzero(problem.train_mask)
    return dijkstra(problem.graph.adjacency(), indices=starts, unweighted=True, min_only=True)


@pytest.mark.parametrize("seed", range(5))
def test_the_hops_are_those_of_a_shortest_path(seed):
    problem = make_check_problem(case_of(*FEW, f"seed={seed}"))
    reach, hops = reach_of(problem.graph, problem.train_mask, 9), hops_of(problem)
    assert reach.counts == tuple((hops <= k).sum() for k in range(3))
    assert (reach.hops == hops.clip(max=3)).all()


def test_the_expected_counts_are_those_of_a_uniform_graph():
    training = np.arange(200_000) < 1000
    found = reach_of(random_graph(200_000, 400_000, 0), training, 9).counts
    assert expected_counts(200_000, 400_000, 0.005, 9) == pytest.approx(found, rel=0.05)
    shares = np.array(expected_counts(*PAPERS, 9)) / PAPERS[0]
    assert shares == pytest.approx([0.011, 0.28], rel=0.02)


@pytest.mark.parametrize(
    ("words", "layers"),
    [
        ("", [1, 0]),
        ("graph.weighted=true train.weight_decay=0.1", [1, 0]),
        ("model.layers=3 model.dropout=0.5", [2, 1, 0]),
        ("+recipe=ogb model.norm=null model=sage graph.features=20", [2, 1, 0]),
        ("+recipe=ogb model.norm=layer model=gat graph.features=20", [2, 1, 0]),
        ("+recipe=ogb graph.features=20", [np.inf, np.inf, 0]),
        ("model=mlp graph.features=200 graph.feature_density=0.05", [0, 0]),
    ],
)
def test_each_layer_computes_the_rows_that_the_next_needs(words, layers):
    case = case_of(*words.split(), *FEW, "model.hidden=24")
    check_engine(FusedEngine, make_check_problem(case))
    hops = hops_of(problem := make_check_problem(case))
    wanted = np.mean([hops <= k for k in layers])
    assert FusedEngine(problem).computed_share == pytest.approx(wanted)


def test_the_rows_that_are_left_out_take_no_memory():
    keys = {"model": "sage", "recipe": "ogb", "norm": None, "layers": 4}
    few, every = (gcnbench.plan(10**6, 10**6, 16, train_share=s, **keys) for s in (0.001, 1))
    assert few.running_bytes < every.running_bytes / 10
    assert "(on 1,000 rows)" in str(few)


@pytest.mark.parametrize(
    "words",
    [
        "",
        "model.hidden=144 graph.weighted=true",
        "model=sage model.norm=layer model.layers=3",
        "model=sage precision=bfloat16",
        "model=gin model.input_dropout=true",
        "model=chebyshev model.order=1",
        "model=mlp",
        "model.layers=1",
    ],
)
def test_a_graph_that_is_too_large_is_trimmed_to_those_rows(words):
    def build(problem):
        engine = FusedEngine(problem)
        assert "trimmed graph" in engine.implementation
        return engine

    ogb = "+recipe=ogb", "model.layers=2", "model.norm=null", "model.hidden=24", "graph.features=20"
    problem = make_check_problem(case_of(*ogb, *FEW, *words.split()))
    large = {"stands_for": (10**7, 10**7), "memory_limit": 2**28}
    assert "trimmed" not in FusedEngine(replace(copy.deepcopy(problem), **large)).implementation
    check_engine(build, replace(problem, evaluated=False, **large))
