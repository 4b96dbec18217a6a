"""One contract for every engine: the same arithmetic as the float64 reference."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from gcnbench.errors import Unsupported
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.uniform import random_graph
from gcnbench.training.inputs import make_check_problem, make_problem
from gcnbench.training.protocol import no_lap
from gcnbench.worker.check import check_engine
from tests.helpers import ROOT, engine_class, make_case

ENGINES = sorted(path.stem for path in (ROOT / "conf" / "engine").glob("*.yaml"))
SPARSE = {"features": 90, "feature_density": 0.05}
WORKLOADS = {
    "paper": {},
    "odd widths, weights, mask, decay": {
        "graph": {"classes": 7, "weighted": True, "train_share": 0.4},
        "model": {"hidden": 33},
        "train": {"weight_decay": 1e-3},
    },
    "identity, wide": {"graph": {"classes": 7}, "model": {"hidden": 150}},
    "identity, tiny": {"graph": {"classes": 3}, "model": {"hidden": 1}},
    "identity, one layer": {"model": {"layers": 1}},
    "identity, deep, dropout": {"model": {"layers": 4, "dropout": 0.3}},
    "dense, widening": {"graph": {"features": 7}, "model": {"hidden": 150, "dropout": 0.5}},
    "dense, narrowing": {"graph": {"features": 150}, "model": {"dropout": 0.2}},
    "dense, fixed, decay": {"graph": {"features": 32}, "train": {"weight_decay": 0.01}},
    "dense, one layer": {"graph": {"features": 32}, "model": {"layers": 1}},
    "more classes than hidden units": {
        "graph": {"features": 32, "classes": 150},
        "model": {"hidden": 7, "layers": 3, "dropout": 0.1},
    },
    "sparse, first layer decays": {
        "graph": SPARSE,
        "train": {"weight_decay": 0.01, "decay_layers": "first"},
    },
    "identity, first layer decays": {"train": {"weight_decay": 0.01, "decay_layers": "first"}},
    "sparse, dropout, weights": {
        "graph": {**SPARSE, "classes": 7, "weighted": True, "train_share": 0.3},
        "model": {"hidden": 33, "dropout": 0.5},
    },
}
STAR = np.column_stack([np.zeros(2499, int), np.arange(1, 2500)])
GRAPHS = {
    "one node": lambda: random_graph(1, 0, 0),
    "no edges": lambda: random_graph(40, 0, 0),
    "complete": lambda: random_graph(70, 2415, 0),
    "star": lambda: Graph.from_edges(2500, STAR),
}


def losses(engine, case, epochs=20):
    trainer = engine(
        make_problem(case, random_graph(case.graph.nodes, case.graph.edges, case.seed))
    )
    return [trainer.step(no_lap) for _ in range(epochs)]


@pytest.fixture(params=ENGINES)
def engine(request):
    return engine_class(request.param)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_matches_the_reference(engine, workload):
    check_engine(engine, make_check_problem(make_case(**WORKLOADS[workload], threads=3)))


@pytest.mark.parametrize("layers", [2, 3])
@pytest.mark.parametrize("graph", GRAPHS)
def test_matches_the_reference_on_extreme_graphs(engine, graph, layers):
    case = make_case({"labels": "random"}, {"layers": layers}, threads=3)
    check_engine(engine, make_problem(case, GRAPHS[graph]()))


@pytest.mark.parametrize("labels", ["constant", "random"])
def test_learns_with_the_same_losses_as_torch(engine, labels):
    case = make_case({"labels": labels}, threads=2)
    found = losses(engine, case)
    np.testing.assert_allclose(found, losses(engine_class("torch"), case), rtol=1e-3)
    assert found[-1] < 0.8 * found[0]


def test_a_seed_gives_the_same_losses_again(engine):
    case = make_case({"labels": "random"}, {"dropout": 0.5}, threads=2)
    assert losses(engine, case) == losses(engine, case) != losses(engine, replace(case, seed=1))


@pytest.mark.parametrize("name", ["fused", "scipy"])
def test_cpu_engines_refuse_a_gpu_with_a_reason(name):
    with pytest.raises(Unsupported, match="only on the CPU"):
        engine_class(name)(make_check_problem(make_case(device="cuda")))


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["torch", "torch_tuned", "pyg", "pyg_sparse"])
@pytest.mark.parametrize("workload", WORKLOADS)
def test_matches_the_reference_on_cuda(name, workload):
    case = make_case(**WORKLOADS[workload], device="cuda")
    check_engine(engine_class(name), make_check_problem(case))


def test_a_further_layer_costs_fused_one_array_of_activations():
    def held(layers):
        problem = make_problem(make_case(model={"layers": layers}), random_graph(20_000, 100, 0))
        tracemalloc.start()
        engine = engine_class("fused")(problem)
        size = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return size if engine.step(no_lap) > 0 else 0

    held(4)  # compiling allocates too
    assert (held(8) - held(4)) / 4 == pytest.approx(20_000 * 32 * 4, rel=0.15)
