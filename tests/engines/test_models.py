"""Every model against dense float64 formulas and PyG's layers, on every engine that runs it."""

import functools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from torch.nn import functional

from gcnbench.engines.torch_plain import TorchEngine
from gcnbench.errors import Incorrect, Unsupported
from gcnbench.graphs.uniform import random_graph
from gcnbench.training.inputs import make_check_problem, make_problem
from gcnbench.training.protocol import BETA1, no_lap
from gcnbench.worker.check import check_engine
from tests.helpers import ROOT, engine_class, lacking, make_case

NAMES = sorted(path.stem for path in (ROOT / "conf" / "model").glob("*.yaml"))
VARIANTS = {
    **{name: (name, {}) for name in NAMES},
    "residual": ("gcn", {"residual": True, "inner_dropout": False}),
    "drop_edge": ("gcn", {"drop_edge": 0.3}),
    "lambda": ("gcn", {"self_loop": 2.5}),
    "no lambda": ("gcn", {"self_loop": 0.0, "activation": "tanh"}),
    "learnt lambda": ("gcn", {"self_loop": 0.5, "learn_self_loop": True}),
    "chebyshev 3": ("chebyshev", {"order": 3}),
    "gat recipe": ("gat", {"head_dropout": True, "bias": True, "heads": 2}),
    "gin epsilon": ("gin", {"epsilon": 0.5}),
}
THIN = {"sage_sampled": {"fanout": 2}, "fastgcn": {"samples": 40}}
INPUTS = {
    "identity": {},
    "dense, weighted": {"features": 7, "weighted": True, "train_share": 0.5},
    "sparse": {"features": 90, "feature_density": 0.05},
}


def case_of(variant, graph=None, options=None, train=None, **model):
    name, own = VARIANTS[variant]
    target = yaml.safe_load((ROOT / f"conf/model/{name}.yaml").read_text())["target"]
    spec = {"target": target, "options": {**own, **(options or {})}, "hidden": 32, **model}
    return make_case({"classes": 7, "labels": "random", **(graph or {})}, spec, train, threads=2)


def small_problem(variant):
    """With isolated nodes, and three layers so that one is hidden-to-hidden."""
    graph = random_graph(60, 70, 1)
    assert 0 in np.diff(graph.indptr)
    return make_problem(case_of(variant, {"features": 7}, layers=3), graph)


def normalised(b):
    scale = torch.tensor([1 / math.sqrt(d) if d else 0 for d in b.sum(1)], dtype=b.dtype)
    return scale[:, None] * b * scale


def attention(a, z, sending, receiving, shifts=None, bias=0):
    heads, shifts = [], [0] * len(sending) if shifts is None else shifts
    for x, s, r, shift in zip(z.chunk(len(sending), 1), sending, receiving, shifts, strict=True):
        scores = functional.leaky_relu((x @ r)[:, None] + (x @ s)[None, :] + shift, 0.2)
        heads.append(scores.masked_fill(a + torch.eye(len(a)) == 0, -math.inf).softmax(1) @ x)
    return torch.cat(heads, 1) + bias


def formula(variant, a, x, weights):
    variant = variant.removesuffix(" recipe")
    eye, s = torch.eye(len(a), dtype=a.dtype), normalised(a)
    renormalised, mean = normalised(a + eye), a / a.sum(1, keepdim=True).clamp(min=1)
    if variant == "sgc":
        return torch.linalg.matrix_power(renormalised, 3) @ x @ weights[0]
    if variant == "learnt lambda":
        looped = a + weights[-1].exp() * eye
        renormalised = looped / (looped.sum(0)[:, None] * looped.sum(0)).sqrt()
    chebyshev = [eye, -s, 2 * s @ s - eye, -4 * s @ s @ s + 3 * s]
    filters = {
        "mlp": [eye],
        "lambda": [normalised(a + 2.5 * eye)],
        "no lambda": [s],
        "first_order_term": [s],
        "single_parameter": [eye + s],
        "first_order": [eye, s],
        "sage": [eye, mean],
        "sage_sampled": [eye, mean],
        "chebyshev": chebyshev[:3],
        "chebyshev 3": chebyshev,
    }.get(variant, [renormalised])
    activation = {"gat": functional.elu, "no lambda": torch.tanh}.get(variant, torch.relu)
    per_layer = len(weights) // 3
    for depth in range(3):
        w, *more = weights[depth * per_layer : (depth + 1) * per_layer]
        if variant == "gat":
            out = attention(a, x @ w, *more)
        elif variant.startswith("gin"):
            out = torch.relu((a + (1 if variant == "gin" else 1.5) * eye) @ x @ w) @ more[0]
        else:
            out = sum(f @ x @ own for f, own in zip(filters, w.chunk(len(filters), 1), strict=True))
        x = activation(out) + (x if variant == "residual" and depth == 1 else 0)
    return out


def assert_engine_gives(engine, problem, forward):
    """Logits, loss and gradients. `forward(x, weights)` is in float64."""
    weights = [torch.tensor(w, dtype=torch.float64, requires_grad=True) for w in problem.weights]
    logits = forward(torch.tensor(problem.features).double(), weights)
    loss = functional.cross_entropy(logits, torch.tensor(problem.labels).long())
    trainer = engine(problem)
    np.testing.assert_allclose(trainer.logits(), logits.detach(), rtol=1e-3, atol=1e-5)
    assert trainer.step(no_lap) == pytest.approx(loss.item(), rel=1e-5)
    gradients = torch.autograd.grad(loss, weights)
    for mean, gradient in zip(trainer.first_moments(), gradients, strict=True):
        np.testing.assert_allclose(mean / (1 - BETA1), gradient, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - {"drop_edge"}))
def test_outputs_and_gradients_follow_the_formula(variant):
    """The default samples are larger than this graph, so the sampled models are exact."""
    problem = small_problem(variant)
    adjacency = torch.tensor(problem.graph.adjacency().toarray()).double()
    assert_engine_gives(TorchEngine, problem, functools.partial(formula, variant, adjacency))


def pyg_layer(nn, name, w, *more):
    """PyG's layer, and our weights under its names."""
    inputs, outputs = w.shape
    if name == "gcn":
        return nn.GCNConv(inputs, outputs, bias=False), {"lin.weight": w.T}
    if name == "sgc":
        return nn.SGConv(inputs, outputs, K=3, bias=False), {"lin.weight": w.T}
    if name == "sage":
        named = dict(zip(("lin_r.weight", "lin_l.weight"), w.T.chunk(2), strict=True))
        return nn.SAGEConv(inputs, outputs // 2, bias=False), named
    if name == "chebyshev":
        named = {f"lins.{k}.weight": own for k, own in enumerate(w.T.chunk(3))}
        return nn.ChebConv(inputs, outputs // 3, K=3, bias=False), named
    if name == "gat":
        named = {"lin.weight": w.T, "att_src": more[0][None], "att_dst": more[1][None]}
        return nn.GATConv(inputs, more[0].shape[1], len(more[0]), bias=False), named
    first, second = (torch.nn.Linear(*own.shape, bias=False) for own in (w, *more))
    named = {"nn.0.weight": w.T, "nn.2.weight": more[0].T}
    return nn.GINConv(torch.nn.Sequential(first, torch.nn.ReLU(), second)), named


@pytest.mark.parametrize("name", ["gcn", "sgc", "sage", "chebyshev", "gat", "gin"])
def test_outputs_and_gradients_equal_those_of_pygs_layer(name):
    try:
        from torch_geometric import nn
    except ImportError:
        lacking("PyTorch Geometric")
    problem = small_problem(name)
    edges = torch.tensor(np.stack([problem.graph.indices, problem.graph.rows()])).long()

    def forward(x, weights):
        per_layer = max(1, len(weights) // 3)
        for start in range(0, len(weights), per_layer):
            layer, named = pyg_layer(nn, name, *weights[start : start + per_layer])
            out = torch.func.functional_call(layer.double(), named, (x, edges))
            x = functional.elu(out) if name == "gat" else out.relu()
        return out

    assert_engine_gives(TorchEngine, problem, forward)


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - {"gcn"}))
@pytest.mark.parametrize("engine", ["torch", "torch_tuned", "fused", "pyg"])
def test_every_engine_passes_the_check(engine, variant, inputs):
    train = {"weight_decay": 1e-3, "decay_layers": "first"}
    dropout = 0.0 if inputs == "identity" else 0.4
    case = case_of(variant, INPUTS[inputs], THIN.get(variant), train, layers=3, dropout=dropout)
    if engine == "pyg" and variant in THIN:
        with pytest.raises(Unsupported, match="samplers"):
            engine_class(engine)(make_check_problem(case))
    else:
        check_engine(engine_class(engine), make_check_problem(case))


@pytest.mark.parametrize("engine", ["scipy", "pyg_sparse"])
@pytest.mark.parametrize("variant", ["sage", "residual"])
def test_other_engines_give_a_reason(engine, variant):
    with pytest.raises(Unsupported, match=f"{engine} trains only model=gcn"):
        engine_class(engine)(make_check_problem(case_of(variant)))


def test_the_check_finds_a_mean_that_is_not_transposed_in_the_backward_pass():
    class Wrong(engine_class("torch_tuned")):
        def multiplier(self, matrix, transposed=None):
            return super().multiplier(matrix, matrix)

    with pytest.raises(Incorrect, match="gradient of weight 1"):
        check_engine(Wrong, make_check_problem(case_of("sage")))


def test_the_check_finds_edges_that_are_not_dropped():
    class Wrong(TorchEngine):
        def kept_entries(self, rate):
            return super().kept_entries(rate) | True

    with pytest.raises(Incorrect, match="loss in step 1"):
        check_engine(Wrong, make_check_problem(case_of("drop_edge")))


def test_a_deep_model_that_magnifies_rounding_is_not_called_incorrect():
    case = case_of("gat", {**INPUTS["dense, weighted"], "classes": 2}, layers=8, dropout=0.5)
    check_engine(TorchEngine, make_check_problem(replace(case, seed=290, threads=1)))


def test_a_learnt_self_loop_moves_and_needs_nothing_dense():
    """N x N floats would be 160 GB."""
    problem = make_problem(case_of("learnt lambda", hidden=7), random_graph(200_000, 1000, 0))
    engine = TorchEngine(problem)
    engine.step(no_lap)
    assert abs(engine.weights()[-1][0] - math.log(0.5)) > 1e-4


@pytest.mark.parametrize("name", THIN)
def test_a_sample_is_smaller_and_right_on_average(name):
    problem = make_problem(case_of(name, options=THIN[name]), random_graph(100, 400, 0))
    matrix = TorchEngine(replace(problem)).batches.matrix
    sample, nodes, rng = problem.model.sampler(matrix), np.arange(30), np.random.default_rng(0)
    samples = [sample(nodes, rng) for _ in range(1500)]
    most = 2 * len(nodes) if name == "sage_sampled" else 40
    assert max(len(set(own.indices)) for own in samples) <= most
    mean = sum(own.toarray() for own in samples) / len(samples)
    np.testing.assert_allclose(mean, matrix[nodes].toarray(), atol=0.06)
    np.testing.assert_allclose(mean.sum(1), matrix[nodes].sum(1), atol=0.06)


@pytest.mark.parametrize("name", THIN)
def test_an_epoch_visits_every_training_node_once(name, monkeypatch):
    """With a learning rate of almost 0, its loss is the full-batch loss."""
    monkeypatch.setattr("gcnbench.engines.minibatch.EVALUATION_ENTRIES", 50)
    case = case_of(name, {"train_share": 0.5}, {"batch_size": 64}, {"lr": 1e-12})
    whole = case_of("sage" if name == "sage_sampled" else "gcn", {"train_share": 0.5})
    engine, full = (TorchEngine(make_problem(c, random_graph(300, 400, 0))) for c in (case, whole))
    assert [size for _, size in engine.batches.losses(0)] == [64, 64, 22]
    np.testing.assert_allclose(engine.logits(), full.logits(), atol=1e-6)
    assert engine.step(no_lap) == pytest.approx(full.step(no_lap), rel=1e-5)


@pytest.mark.parametrize(
    ("engine", "variant"),
    [(e, v) for e in ("torch", "fused", "pyg") for v in VARIANTS if e != "pyg" or v not in THIN],
)
def test_graphs_without_edges(engine, variant):
    for nodes in 1, 9:
        problem = make_problem(case_of(variant, dropout=0.2), random_graph(nodes, 0, 0))
        check_engine(engine_class(engine), replace(problem, checking=True))
