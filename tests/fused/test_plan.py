"""What a plan says, and that the engine takes the memory that it says."""

import re
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import gcnbench
from gcnbench.engines.fused import FusedEngine
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.models import model, operations
from gcnbench.models.reference import formulas
from gcnbench.training.inputs import make_problem
from tests.helpers import ROOT, case_of, engine_class

NODES = 150_000  # whose panels fit the cache
OGB = {"recipe": "ogb", "threads": 2}


def columns(plan, nodes=NODES):
    """Of float32 for each node."""
    return plan.peak_bytes / nodes / 4


def traced(function):
    """The peak of what NumPy allocates. The first call compiles, which allocates too."""
    function()
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_plan_of_a_billion_edges_allocates_nothing():
    def plan():
        return gcnbench.plan(10**8, 10**9, 128, 172, **OGB)

    assert traced(plan) < 2**23 and plan().peak_bytes > 2**38


def test_the_plan_in_the_docs_is_todays(monkeypatch):
    for module in "scheduler", "nodes.products":  # a CPU with narrower registers has more steps
        monkeypatch.setattr(f"gcnbench.fused.planner.{module}.register_lanes", lambda: 128)
    text = (ROOT / "docs/fused.md").read_text()
    pattern = r"print\((gcnbench.plan.*?)\)\n```\s*```text\n(.*?)\n```"
    call, shown = re.search(pattern, text, re.S).groups()
    assert str(eval(call)) == shown


@pytest.mark.parametrize(
    "words",
    [
        "",
        "layers=3 dropout=0.5",
        "features=64",
        "features=8 classes=100",
        "features=20 classes=5 recipe=ogb hidden=80",
        "features=20 classes=5 recipe=ogb hidden=80 model=sage precision=bfloat16",
        "features=20 classes=5 recipe=tuned hidden=24 model=gat",
        "features=20 model=chebyshev inference=True",
        "features=900 feature_density=0.01 dropout=0.5 model=gin",
    ],
)
def test_the_peak_is_what_the_engine_allocates(words):
    keys = dict(word.split("=") for word in words.split())
    groups = dict.fromkeys(["layers", "dropout", "hidden"], "model.") | {"recipe": "+"}
    groups |= dict.fromkeys(["features", "classes", "feature_density"], "graph.")
    overrides = [f"{groups.get(key, '')}{key}={value}" for key, value in keys.items()]
    case = case_of(*(word.replace("inference=True", "mode=inference") for word in overrides))
    values = {key: value if value[0].islower() else eval(value) for key, value in keys.items()}
    plan = gcnbench.plan(40_000, 100_000, threads=1, **values)

    def train():
        problem = make_problem(case, random_graph(40_000, 100_000, 0))
        tracemalloc.reset_peak()
        engine = FusedEngine(problem)
        del problem
        engine.infer()

    assert traced(train) == pytest.approx(plan.peak_bytes, rel=0.06)


@pytest.mark.parametrize(("classes", "tables"), [(16, 2), (64, 3)])
def test_before_a_narrow_layer_batch_norm_keeps_no_gradient(classes, tables):
    plan = gcnbench.plan(NODES, NODES, 16, classes, **OGB, hidden=128)
    assert columns(plan) // 128 == tables


def test_attention_keeps_nothing_for_an_edge():
    few, many = (gcnbench.plan(1000, edges, 8, model="gat").peak_bytes for edges in (0, 10**5))
    assert many - few == 2 * 4 * 10**5  # the graph's own indices


@pytest.mark.parametrize("name", ["gcn", "sage", "gat", "gin", "chebyshev"])
def test_inference_needs_no_more_memory_for_more_layers(name):
    def growth(**keys):
        few, many = (gcnbench.plan(NODES, NODES, 16, model=name, layers=k, **keys) for k in (4, 8))
        return (columns(many) - columns(few)) / 4

    assert growth(inference=True) < 1 and growth() > 31


@pytest.mark.parametrize("method", ["predict", "logits", "embeddings"])
def test_a_trained_model_takes_the_memory_of_inference(method):
    rng, keys = np.random.default_rng(0), {"hidden": 64, "layers": 8, "threads": 1}
    edges, x = rng.integers(20_000, size=(40_000, 2)), rng.random((20_000, 16), np.float32)
    with pytest.warns(UserWarning):
        fitted = gcnbench.fit(edges, features=x, labels=x[:, 0] > 0.5, epochs=1, quiet=True, **keys)
    inference = gcnbench.plan(20_000, 40_000, 16, inference=True, **keys).peak_bytes
    assert traced(getattr(fitted, method)) < 1.1 * inference
    assert gcnbench.plan(20_000, 40_000, 16, **keys).peak_bytes > 3 * inference


def test_a_thousand_layers_are_planned():
    assert "multiply" in str(gcnbench.plan(100, 100, 8, model="mlp", layers=1000))


@pytest.mark.parametrize(
    ("arguments", "keys", "message"),
    [
        ((0, 0), {}, "nodes=0"),
        ((10, 46), {}, "at most 45 edges"),
        ((10, 5), {"hiden": 3}, "hidden"),
        ((10, 5), {"model": "fastgcn"}, "runs on torch"),
    ],
)
def test_bad_sizes_and_keys_are_refused(arguments, keys, message):
    with pytest.raises(gcnbench.UsageError, match=message):
        gcnbench.plan(*arguments, **keys)


EVERY_MODEL = """
import sys, warnings, gcnbench, numpy as np
warnings.simplefilter("ignore")
models = "chebyshev first_order first_order_term gat gin mlp sage sgc single_parameter"
variants = [{"model": name} for name in models.split()] + [{"recipe": "gat"}]
variants += [{"residual": True, "inner_dropout": False}, {"learn_self_loop": True}]
for keys in variants:
    for x in None, np.eye(9, 4):
        data = {"features": x, "labels": [0, 1, 2] * 3, "epochs": 2, "layers": 3, "stop": None}
        fitted = gcnbench.fit(np.array([[0, 1], [1, 2], [2, 8]]), quiet=True, **data, **keys)
        print(fitted.implementation.split(",")[0], len(fitted.embeddings()), "torch" in sys.modules)
"""


def test_every_model_with_fixed_edges_runs_without_torch():
    run = subprocess.run([sys.executable, "-c", EVERY_MODEL], capture_output=True, text=True)
    assert run.stdout.splitlines() == ["Numba tiled 9 False"] * 24, run.stderr


def test_the_model_that_the_docs_add_needs_no_engine_code(monkeypatch):
    text = (ROOT / "docs/development.md").read_text().partition("## Adding a model")[2]
    names = {**vars(formulas), **vars(operations), **vars(model)}
    for code in re.findall(r"```python\n(.*?)```", text, re.S):
        exec(code, names)
    monkeypatch.setitem(formulas.FORMULAS, names["Lazy"], names["lazy"])
    case = case_of("graph.features=7", "graph.classes=3", "model.dropout=0.3", "model.norm=batch")
    problem = replace(make_check_problem(case), model=names["Lazy"](alpha=0.3, norm="batch"))
    with pytest.raises(gcnbench.Unsupported, match="no torch module"):
        engine_class("torch")(problem)
    check_engine(FusedEngine, problem)


def test_the_set_up_frees_the_edges_that_it_cut_into_blocks():
    case = case_of("model=sgc", "graph.features=64")
    FusedEngine(make_problem(case, random_graph(40_000, 400_000, 0)))
    tracemalloc.start()
    engine = FusedEngine(make_problem(case, random_graph(40_000, 400_000, 0)))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert "gather" in str(plan := engine.network.plan) and len(plan.set_up.items) > 4
    assert held == pytest.approx(plan.running_bytes, rel=0.05)
