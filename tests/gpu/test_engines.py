"""Both CUDA engines against the float64 reference."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gcnbench import Graph, Unsupported
from gcnbench.engines.fused_cuda import FusedCudaEngine
from gcnbench.engines.torch_tuned_cuda import TunedCudaEngine
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine
from gcnbench.harness.worker.inference_check import check_inference
from gcnbench.training.engine import no_lap
from tests.gpu.problems import ODD, SPARSE, problem, skewed_graph

FUSED = {
    "paper": {"graph": {"labels": "constant"}},
    "odd widths, weights, mask, decay": ODD,
    "one hidden unit, decay on one layer": {
        "graph": {"classes": 3},
        "model": {"hidden": 1},
        "train": {"weight_decay": 0.01, "decay_layers": "first"},
    },
    "widest": {"graph": {"nodes": 70, "edges": 70, "classes": 8}, "model": {"hidden": 128}},
    "one node": {"graph": {"nodes": 1, "edges": 0}},
    "no edges": {"graph": {"edges": 0}},
}
GENERAL = {
    "too wide to fuse": {"graph": {"nodes": 40, "edges": 30}, "model": {"hidden": 132}},
    "identity, deep, dropout": {"model": {"layers": 3, "hidden": 8, "dropout": 0.3}},
    "dense, fixed, mask": {"graph": {"features": 32, "train_share": 0.3}},
    "sparse, dropout, weights": {
        "graph": {**SPARSE, **ODD["graph"]},
        "model": {"hidden": 5, "dropout": 0.5},
    },
    "attention": {
        "graph": {"nodes": 40, "edges": 50, "features": 3},
        "model": {"target": "gcnbench.models.gat:GAT", "hidden": 4, "options": {"heads": 2}},
    },
    "a variant of the paper's": {
        "graph": {"nodes": 40, "edges": 50},
        "model": {"hidden": 4, "options": {"drop_edge": 0.3}},
    },
}
OGB = {"bias": True, "norm": "batch", "input_dropout": False}
TUNED = {"bias": True, "norm": "layer", "skip": True, "head": True}
CLASSIC = {"gcn:GCN": {}, "sage:Sage": {}, "gat:GAT": {"heads": 2}}


@pytest.mark.parametrize("workload", FUSED)
def test_fused_kernels_match_the_reference(device, workload):
    engine = FusedCudaEngine(problem(device, **FUSED[workload]))
    assert engine.implementation == "Triton two-layer"
    check_engine(FusedCudaEngine, problem(device, **FUSED[workload]))


@pytest.mark.parametrize("engine", [FusedCudaEngine, TunedCudaEngine])
@pytest.mark.parametrize("workload", [ODD, GENERAL["attention"]], ids=["two layers", "attention"])
def test_inference_matches_the_reference(device, workload, engine):
    check_inference(engine, problem(device, **workload, inference=True))


@pytest.mark.slow  # under the interpreter
@pytest.mark.parametrize("workload", GENERAL)
def test_other_workloads_match_the_reference(device, workload):
    engine = FusedCudaEngine(problem(device, **GENERAL[workload]))
    assert engine.implementation == "torch with Triton product"
    check_engine(FusedCudaEngine, problem(device, **GENERAL[workload], checking=True))


@pytest.mark.parametrize("workload", FUSED | GENERAL)
def test_torch_tuned_matches_the_reference(device, workload):
    check_engine(TunedCudaEngine, problem(device, **(FUSED | GENERAL)[workload], checking=True))


@pytest.mark.parametrize(
    "build", [TunedCudaEngine, pytest.param(FusedCudaEngine, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    ("options", "precision"), [(OGB, "float32"), (TUNED, "float32"), (OGB, "bfloat16")]
)
@pytest.mark.parametrize("name", CLASSIC)
def test_the_options_and_bfloat16_match_the_reference(device, name, options, precision, build):
    graph = {"nodes": 40, "edges": 50, "features": 3, "classes": 3, "train_share": 0.5}
    model = {"target": f"gcnbench.models.{name}", "options": options | CLASSIC[name]}
    model |= {"hidden": 6, "dropout": 0.3}
    check_engine(build, problem(device, graph, model, checking=True, precision=precision))


def test_the_papers_model_in_bfloat16_leaves_the_float32_kernels_and_says_so(device):
    name = FusedCudaEngine(problem(device, precision="bfloat16")).implementation
    assert re.fullmatch("torch with Triton product, (native|emulated) bfloat16", name)


@pytest.mark.parametrize("workload", [{}, ODD], ids=["paper", "odd"])
def test_hubs_match_the_reference(device, short_pieces, workload):
    graph = skewed_graph(weighted=bool(workload))
    assert FusedCudaEngine(problem(device, **workload, on=graph)).network.graph.hubs.rows >= 3
    check_engine(FusedCudaEngine, problem(device, **workload, on=graph))


def test_a_devices_small_tiles_and_programs_that_take_several(device, short_pieces, monkeypatch):
    monkeypatch.setattr("gcnbench.fused.kernels.gpu.tiles.THREADS", 128)
    monkeypatch.setattr("gcnbench.fused.cuda.two_layer.MAX_PARTIALS", 3)
    monkeypatch.setattr("gcnbench.fused.cuda.ordered.COPY_CELLS", 500)
    check_engine(FusedCudaEngine, problem(device, on=skewed_graph()))


def test_validating_and_timing_parts_change_no_loss(device):
    plain, disturbed = (FusedCudaEngine(problem(device, {"edges": 100})) for _ in range(2))
    parts = []
    for lap in no_lap, no_lap, parts.append, no_lap:
        assert disturbed.step(lap) == plain.step(no_lap)
        disturbed.logits()
    assert parts == ["forward"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter's NumPy sees the overflow
def test_an_overflow_in_adam_gives_the_losses_of_torch_on_the_cpu(device):
    """On CUDA, torch's fused Adam takes beta * g^2 from g^2, which is NaN once that overflows."""

    def losses(build, on):
        engine = build(problem(on, {"nodes": 40, "edges": 50}, train={"weight_decay": 1e30}))
        return [engine.step(no_lap) for _ in range(4)]

    expected = losses(TunedCudaEngine, "cpu")
    assert losses(FusedCudaEngine, device) == pytest.approx(expected, rel=1e-4)


def test_the_wrong_side_of_the_interpreter_is_refused(device):
    with pytest.raises(Unsupported, match="TRITON_INTERPRET"):
        FusedCudaEngine(problem("cpu" if device == "cuda" else "cuda"))


def test_only_fused_needs_triton_and_it_says_how_to_get_it():
    script = (
        "import sys; sys.modules['triton'] = None\n"
        "from bench.gpu.workloads import FUSED, TUNED\n"
        "from gcnbench.harness.worker.measure import load_engine\n"
        "load_engine(TUNED); print('loaded'); load_engine(FUSED)"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.stdout == "loaded\n"
    assert done.stderr.endswith("NotInstalled: not installed: triton. Run: pip install triton\n")


def large_skewed_graph(nodes=100_000):
    rng = np.random.default_rng(0)
    return Graph.from_edges(nodes, (nodes * rng.random((4 * nodes, 2)) ** 4).astype(int))


@pytest.mark.gpu
@pytest.mark.parametrize("layers", [2, 3])
@pytest.mark.parametrize("graph", [large_skewed_graph, lambda: random_graph(1500, 200_000, 0)])
def test_graphs_that_fill_the_device_are_right_and_repeat_exactly(graph, layers):
    """A race would show here, where many programs run at once."""
    graph = graph()
    check_engine(FusedCudaEngine, problem("cuda", model={"layers": layers}, on=graph))
    runs = []
    for _ in range(2):
        engine = FusedCudaEngine(problem("cuda", model={"layers": layers}, on=graph))
        runs.append(([engine.step(no_lap) for _ in range(20)], engine.weights()[0]))
    np.testing.assert_equal(*runs)
