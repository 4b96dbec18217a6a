"""Every model against dense float64 formulas and PyG's layers, on every engine that runs it."""

import functools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from gcnbench import Unsupported
from gcnbench.base.errors import Incorrect
from gcnbench.engines.torch_base import TorchBase
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.models.modules.building import MODULES
from gcnbench.models.torch_parts.sparse import SparseMatrix
from gcnbench.training.autograd.tuned_backend import TunedBackend
from gcnbench.training.engine import BETA1, no_lap
from gcnbench.training.inputs import make_problem
from tests.engines.variants import FEW_SAMPLES, INPUTS, VARIANTS, variant_case
from tests.helpers import bundled, engine_class, lacking

TorchEngine = bundled("engine", "torch")


def small_problem(variant):
    """With isolated nodes, and three layers so that one is hidden-to-hidden."""
    graph = random_graph(60, 70, 1)
    assert 0 in np.diff(graph.indptr)
    return make_problem(variant_case(variant, "graph.features=7 model.layers=3"), graph)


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


def test_a_module_runs_on_ordinary_tensors_outside_any_engine():
    problem = small_problem("sage")
    weights = [torch.tensor(weight) for weight in problem.weights]
    module = problem.model.entry_in(MODULES, "module")(problem.model, weights, 0.5).eval()
    a, x = torch.tensor(problem.graph.adjacency().toarray()), torch.tensor(problem.features)
    mean = a / a.sum(1, keepdim=True).clamp(min=1)
    assert list(module.state_dict()) == [f"layers.{k}.weight" for k in range(3)]
    for adjacency in mean, mean.to_sparse_csr():
        torch.testing.assert_close(module(x, adjacency), formula("sage", a, x, weights))


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - {"gcn"}))
def test_every_engine_passes_the_check(variant, inputs):
    decay = "train.weight_decay=1e-3 train.decay_layers=first model.layers=3"
    case = variant_case(variant, INPUTS[inputs], FEW_SAMPLES.get(variant, ""), decay)
    for engine in "torch", "torch_tuned", "fused", *["pyg"] * (variant not in FEW_SAMPLES):
        check_engine(engine_class(engine), make_check_problem(case))


@pytest.mark.parametrize("variant", VARIANTS)
def test_graphs_without_edges(variant):
    for engine in "torch", "torch_tuned", "fused", *["pyg"] * (variant not in FEW_SAMPLES):
        for nodes in 1, 9:
            case = variant_case(variant, "model.dropout=0.2")
            problem = make_problem(case, random_graph(nodes, 0, 0))
            check_engine(engine_class(engine), replace(problem, checking=True))


@pytest.mark.parametrize(
    ("engine", "variant", "reason"),
    [
        ("scipy", "sage", "scipy trains only model=gcn"),
        ("pyg_sparse", "residual", "pyg_sparse trains only model=gcn"),
        ("pyg", "fastgcn", "samplers"),
    ],
)
def test_other_engines_give_a_reason(engine, variant, reason):
    with pytest.raises(Unsupported, match=reason):
        engine_class(engine)(make_check_problem(variant_case(variant)))


def test_a_subclass_with_its_own_product_uses_it_and_trains_only_the_plain_gcn():
    class Own(TorchBase):
        def __init__(self, problem):
            super().__init__(problem)
            self.adjacency = self.matrix = self.backend = self.network = self.batches = 2

        def propagate(self, x):
            return self.adjacency * x

    problem = make_problem(variant_case("gcn"), random_graph(20, 30, 0))
    first, second = problem.weights
    np.testing.assert_allclose(Own(problem).logits(), 4 * first.clip(0) @ second, atol=1e-5)
    with pytest.raises(Unsupported, match="only model=gcn"):
        Own(make_check_problem(variant_case("sage")))
    with pytest.raises(Unsupported, match="precision=bfloat16"):
        Own(make_check_problem(variant_case("gcn", "precision=bfloat16")))


def test_a_product_that_would_be_ignored_is_refused():
    class Own(TorchEngine):
        def propagate(self, x):
            return x

    with pytest.raises(TypeError, match="derive from TorchBase itself"):
        Own(make_check_problem(variant_case("gcn")))


def test_the_check_finds_a_mean_that_is_not_transposed_in_the_backward_pass(monkeypatch):
    monkeypatch.setattr(TunedBackend, "_transposed_mean", lambda self, mean: mean)
    with pytest.raises(Incorrect, match="gradient of weight 1"):
        check_engine(engine_class("torch_tuned"), make_check_problem(variant_case("sage")))


def test_the_check_finds_edges_that_are_not_dropped(monkeypatch):
    monkeypatch.setattr(SparseMatrix, "masked", lambda self, kept: self)
    with pytest.raises(Incorrect, match="in step 1"):
        check_engine(TorchEngine, make_check_problem(variant_case("drop_edge")))


def test_a_deep_model_that_magnifies_rounding_is_not_called_incorrect():
    deep = "graph.classes=2 model.layers=8 model.dropout=0.5 seed=290"
    case = variant_case("gat", INPUTS["dense, weighted"], deep)
    check_engine(TorchEngine, make_check_problem(case))


def test_a_learnt_self_loop_moves_and_needs_nothing_dense():
    """N x N floats would be 160 GB."""
    case = variant_case("learnt lambda", "model.hidden=7")
    engine = TorchEngine(make_problem(case, random_graph(200_000, 1000, 0)))
    engine.step(no_lap)
    assert abs(engine.weights()[-1][0] - math.log(0.5)) > 1e-4


@pytest.mark.parametrize("name", FEW_SAMPLES)
def test_an_epoch_visits_every_training_node_once(name, monkeypatch):
    """With a learning rate of almost 0, its loss is the full-batch loss."""
    monkeypatch.setattr("gcnbench.training.autograd.minibatch.EVALUATION_ENTRIES", 50)
    case = variant_case(name, "graph.train_share=0.5 model.batch_size=64 train.lr=1e-12")
    whole = variant_case("sage" if name == "sage_sampled" else "gcn", "graph.train_share=0.5")
    engine, full = (TorchEngine(make_problem(c, random_graph(300, 400, 0))) for c in (case, whole))
    assert [len(labels) for _, labels in engine._batches.epoch()] == [64, 64, 22]
    np.testing.assert_allclose(engine.logits(), full.logits(), atol=1e-6)
    assert engine.step(no_lap) == pytest.approx(full.step(no_lap), rel=1e-5)
