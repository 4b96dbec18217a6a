"""The peers' stock layers. Run it with DGL's interpreter too: see docs/development.md."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from gcnbench import Graph, Unsupported
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.helpers import case_of, compiler_counters, engine_class, lacking

BASE = "graph.classes=3 graph.labels=random graph.train_share=0.5 model.hidden=6"
DENSE, SPARSE = "graph.features=5", "graph.features=20 graph.feature_density=0.3"
MODELS = {"gcn": "model=gcn", "sage": "model=sage", "gat": "model=gat model.heads=2"}
EVERYTHING = "model.bias=true model.norm=batch model.skip=true model.head=true model.dropout=0.4"
BFLOAT16 = "precision=bfloat16"
CHOICES = {
    "model.bias": ["true", "false"],
    "model.norm": ["null", "batch", "layer"],
    "model.input_dropout": ["true", "false"],
    "model.skip": ["true", "false"],
    "model.head": ["true", "false"],
    "model.layers": [1, 2, 3],
    "model.dropout": [0, 0.3],
    "graph.features": [5, 6, 9],
    "graph.weighted": ["true", "false"],
    "train.decay_layers": ["first", "all"],
}
ENGINES = "pyg", "pyg_sparse", "dgl"
each_engine = pytest.mark.parametrize("name", ENGINES)
each_pyg = pytest.mark.parametrize("name", ENGINES[:2])
each_model = pytest.mark.parametrize("model", MODELS)


def problem_of(*overrides, graph=None):
    case = case_of(*" ".join([BASE, *overrides]).split())
    graph = graph or random_graph(60, 90, 0, case.graph.weighted)  # some nodes are isolated
    return replace(make_problem(case, graph), checking=True)


def checked(name, problem, **options):
    """The engine, once it has passed the check."""
    built = []

    def build(problem):
        built.append(engine_class(name)(problem, **options))
        return built[-1]

    check_engine(build, problem)
    return built[-1]


@each_engine
@each_model
@pytest.mark.parametrize("seed", range(4))
def test_stock_layers_match_the_reference_with_any_options(name, model, seed):
    rng = random.Random(f"{model} {seed}")
    drawn = [f"{key}={rng.choice(values)}" for key, values in CHOICES.items()]
    options = drawn if seed else [DENSE, EVERYTHING]
    engine = checked(name, problem_of(MODELS[model], "train.weight_decay=0.01", *options))
    assert "stock layers" in engine.implementation


@each_engine
@each_model
def test_the_weights_that_learn_are_inside_the_librarys_layers(name, model):
    engine = engine_class(name)(problem_of(MODELS[model], DENSE))
    library = "dgl." if name == "dgl" else "torch_geometric.nn.conv."
    layers = [own for own in engine._network.modules() if type(own).__module__.startswith(library)]
    inside = {id(weight) for layer in layers for weight in layer.parameters()}
    learning = [weight for group in engine.optimiser.param_groups for weight in group["params"]]
    assert len(layers) == 2
    assert inside == set(map(id, learning))


@each_engine
@each_model
@pytest.mark.parametrize("features", ["graph.weighted=true", SPARSE], ids=["identity", "sparse"])
def test_other_features_go_through_message_passing(name, model, features):
    engine = checked(name, problem_of(MODELS[model], features, EVERYTHING))
    assert "message passing" in engine.implementation


@each_engine
def test_head_dropout_goes_through_message_passing(name):
    problem = problem_of(MODELS["gat"], DENSE, "model.head_dropout=true model.dropout=0.4")
    assert "message passing" in checked(name, problem).implementation


@each_engine
@each_model
@pytest.mark.parametrize("features", ["", DENSE], ids=["identity", "dense"])
def test_a_graph_without_edges(name, model, features):
    problem = problem_of(MODELS[model], features, "model.bias=true", graph=random_graph(9, 0, 0))
    checked(name, problem)


@each_engine
def test_identity_features_are_never_a_matrix(name):
    """That of 300,000 nodes would take 360 GB."""
    problem = problem_of(MODELS["sage"], graph=random_graph(300_000, 10, 0))
    assert np.isfinite(engine_class(name)(problem).step(no_lap))


@pytest.mark.parametrize("name", ["pyg_sparse", "dgl"])
@pytest.mark.parametrize(
    ("override", "reason"),
    [("model.drop_edge=0.1", "without model.drop_edge"), ("model=gin", "only model=gcn, sage")],
)
def test_what_cannot_run_is_refused_by_name(name, override, reason):
    with pytest.raises(Unsupported, match=reason):
        engine_class(name)(problem_of(override, DENSE))


@each_engine
def test_compile_is_a_key_that_leaves_the_case_alone_at_its_default(name):
    assert case_of(f"engine={name}", "engine.compile=false") == case_of(f"engine={name}")
    assert case_of(f"engine={name}", "engine.compile=true").engine.options == {"compile": True}


def test_dgl_refuses_compile_and_bfloat16_by_name():
    with pytest.raises(Unsupported, match=r"engine\.compile=true"):
        engine_class("dgl")(problem_of(DENSE), compile=True)
    with pytest.raises(Unsupported, match="precision=bfloat16"):
        engine_class("dgl")(problem_of(DENSE, BFLOAT16))


@each_pyg
@each_model
@pytest.mark.parametrize("features", [DENSE, SPARSE, ""], ids=["dense", "sparse", "identity"])
def test_bfloat16_matches_the_reference(name, model, features):
    engine = checked(name, problem_of(MODELS[model], features, EVERYTHING, BFLOAT16))
    assert "bfloat16" in engine.precisions
    assert engine.implementation.endswith("bfloat16")
    assert engine.forward().dtype == torch.bfloat16


@pytest.mark.parametrize(
    "model", ["model=chebyshev", "model=gin", "model=sgc", "model=mlp", "model.drop_edge=0.2"]
)
def test_bfloat16_on_the_other_models(model):
    checked("pyg", problem_of(model, DENSE, "graph.weighted=true", BFLOAT16))


@each_pyg
@each_model
def test_bfloat16_stores_no_wide_activation_in_float32(name, model):
    problem = problem_of(MODELS[model], DENSE, EVERYTHING, BFLOAT16)
    engine, saved = engine_class(name)(problem), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        engine.forward()
    wide = [x for x in saved if x.dim() > 1 and len(x) >= 60 and x.shape[1:].numel() == 6]
    assert {x.dtype for x in wide if x.is_floating_point()} == {torch.bfloat16}


def require_accurate_hub(name, model, **options):
    """A sum in bfloat16 stops growing at 256 terms, and the check's graph has no such node."""
    leaves = np.arange(1, 3000)
    star = Graph.from_edges(3000, np.stack([0 * leaves, leaves], 1))
    logits = []
    for precision, chosen in ("", {}), (BFLOAT16, options):
        problem = problem_of(MODELS[model], DENSE, "model.layers=1", precision, graph=star)
        problem.features = abs(problem.features)
        engine = engine_class(name)(problem, **chosen)
        logits.append((engine.step(no_lap), engine.first_moments()[0], engine.logits()[0]))
    for exact, rounded in zip(*logits, strict=True):
        assert np.linalg.norm(rounded - exact) < 0.03 * np.linalg.norm(exact)


@each_pyg
@each_model
def test_bfloat16_sums_a_hubs_neighbours_in_float32(name, model):
    require_accurate_hub(name, model)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "model", "precision"),
    [("pyg", "gcn", "bfloat16"), ("pyg", "gat", "float32"), ("pyg_sparse", "sage", "float32")],
)
def test_compiled_stock_layers_match_the_reference(name, model, precision):
    if not shutil.which("g++"):
        lacking("A C++ compiler")
    problem = problem_of(MODELS[model], DENSE, EVERYTHING, f"precision={precision}")
    counters = compiler_counters()
    counters.clear()
    assert "stock layers, compiled" in checked(name, problem, compile=True).implementation
    if name == "pyg":
        assert (counters["stats"]["unique_graphs"], counters["graph_break"]) == (1, {})
    if precision == "bfloat16":
        require_accurate_hub(name, model, compile=True)
