"""`mode=inference` on every engine: right logits, all of the work, and nothing for training."""

import gc
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from gcnbench.base.errors import Diverged, Incorrect
from gcnbench.engines.fused import FusedEngine
from gcnbench.engines.scipy_manual import ScipyEngine
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import make_check_problem
from gcnbench.harness.worker.inference_check import check_inference
from gcnbench.training.inference import ForwardPasses, TrainingLoss, has_own_pass
from gcnbench.training.inputs import make_problem
from tests.distributed.threads import on_ranks
from tests.engines.variants import FEW_SAMPLES, INPUTS, OPTIONS, VARIANTS, variant_case
from tests.helpers import ROOT, bundled, case_of, compiler_counters, engine_class, engine_of

DistributedEngine = bundled("engine", "distributed")
TorchEngine = bundled("engine", "torch")
INFERENCE = "mode=inference"
CLASSIC = "gcn", "sage", "gat"
SMALL = "model.hidden=24", "graph.features=20", "graph.classes=5", "graph.labels=random"
OGB = "+recipe=ogb", *SMALL, INFERENCE


def check(engine, case, **changes):
    build = engine_class(engine) if isinstance(engine, str) else engine
    check_inference(build, replace(make_check_problem(case), **changes))


@pytest.mark.parametrize(("number", "variant"), list(enumerate(sorted(VARIANTS))))
def test_every_model_matches_the_reference(number, variant):
    inputs = list(INPUTS.values())[number % len(INPUTS)]
    case = variant_case(variant, inputs, INFERENCE, "model.layers=3")
    for engine in "torch", "torch_tuned", "fused", *["pyg"] * (variant not in FEW_SAMPLES):
        check(engine, case)


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_plain_gcn_on_each_kind_of_features(inputs, layers):
    case = variant_case("gcn", INPUTS[inputs], INFERENCE, f"model.layers={layers}")
    for engine in "fused", "scipy", "torch_bag", "pyg_sparse":
        check(engine, case)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("model", CLASSIC)
def test_bias_norm_skip_and_head(model, options):
    case = case_of(f"model={model}", *SMALL, *OPTIONS[options].split(), INFERENCE, "threads=2")
    for engine in "torch_tuned", "fused", "pyg_sparse":
        check(engine, case)


@pytest.mark.parametrize("model", CLASSIC)
def test_bfloat16(model):
    for engine in "torch_tuned", "fused", "pyg":
        check(engine, case_of(*OGB, f"model={model}", "precision=bfloat16"))


@pytest.mark.parametrize("model", CLASSIC)
def test_dgl(model):
    check("dgl", case_of(*OGB, f"model={model}"))


@pytest.mark.parametrize("size", [None, (150_000, 150_000), (100_000, 20_000_000)])
@pytest.mark.parametrize("model", ["gcn", "sage"])
def test_fused_gathers_narrow_features_first_also_in_panels_and_blocks(model, size):
    check("fused", case_of(*OGB, f"model={model}", "model.hidden=80"), stands_for=size)


@pytest.mark.parametrize("features", ["0", "5", "40 graph.feature_density=0.2"])
def test_ranks(features):
    case = case_of(*f"graph.features={features}".split(), "model.layers=3", INFERENCE)

    def work(group):
        check_inference(partial(DistributedEngine, group=group), make_check_problem(case), group)

    on_ranks(2, work)


@pytest.mark.slow
@pytest.mark.parametrize(("engine", "model"), [("torch_tuned", "gat"), ("torch_bag", "gcn")])
def test_compiling_ends_with_set_up(engine, model):
    counters, after_set_up = compiler_counters(), []

    def build(problem):
        built = engine_class(engine)(problem, compile=True)
        after_set_up.append(counters["stats"]["unique_graphs"])
        return built

    before = counters["stats"]["unique_graphs"]
    check(build, case_of(*OGB, f"model={model}"))
    assert after_set_up == [before + 1] == [counters["stats"]["unique_graphs"]]


def test_engines_of_the_first_release_need_no_change(monkeypatch):
    class Released:
        def __init__(self, problem):
            self.inner = ScipyEngine(replace(problem, inference=False))

        def logits(self):
            return self.inner.logits()

    monkeypatch.syspath_prepend(ROOT / "docs" / "examples")
    for engine in Released, __import__("edge_list").EdgeListEngine:
        check(engine, case_of(INFERENCE, "model.dropout=0.5"))


class Scaled(ScipyEngine):
    def infer(self):
        return 1.001 * super().infer()


class Spoils(ScipyEngine):
    def infer(self):
        logits = super().infer()
        self.parameters[0] *= 2
        return logits


class OwnLogits(ScipyEngine):
    def logits(self):
        return -super().logits()


class OnlyTrainingNodes(ScipyEngine):
    def __init__(self, problem):
        super().__init__(problem)
        self.mask = problem.train_mask

    def infer(self):
        return super().infer() * self.mask[:, None]


@pytest.mark.parametrize(
    ("engine", "number"), [(Scaled, 1), (Spoils, 2), (OwnLogits, 1), (OnlyTrainingNodes, 1)]
)
def test_wrong_logits_are_found(engine, number):
    with pytest.raises(Incorrect, match=f"logits of pass {number}"):
        check(engine, case_of(INFERENCE, "graph.train_share=0.5"))


@pytest.mark.parametrize("name", ["bias_0", "norm_weight_1", "norm_bias_0"])
def test_a_bias_or_norm_that_is_left_out_is_found(name):
    def build(problem):
        problem.weights[problem.names.index(name)][:] = "weight" in name
        return TorchEngine(problem)

    with pytest.raises(Incorrect, match="logits"):
        check(build, case_of(*OGB))


def test_batch_norm_in_training_mode_is_found():
    def build(problem):
        engine = TorchEngine(problem)
        engine._network.train()
        return engine

    with pytest.raises(Incorrect, match="logits"):
        check(build, case_of(*OGB))


def test_logits_that_overflow_in_the_reference_are_no_fault_of_the_engine():
    with pytest.raises(Diverged, match="the logits reach"):
        check("torch", case_of(INFERENCE, "model=gin", "model.epsilon=1000", "model.layers=16"))


@pytest.mark.parametrize("engine", ["torch", "torch_tuned", "pyg", "fused", "scipy"])
def test_every_pass_starts_from_the_features(engine):
    """In training, some engines would multiply these features by Â once and for all."""
    problem = make_problem(case_of(*SMALL, INFERENCE), random_graph(100, 200, 0))
    features, built = problem.features, engine_class(engine)(problem)
    assert has_own_pass(built)
    first = ForwardPasses(built).logits().copy()
    features *= 2
    np.testing.assert_allclose(ForwardPasses(built).logits(), 2 * first, atol=1e-6)


def test_torch_keeps_no_graph_and_no_transpose():
    engine = engine_of(
        case_of("engine=torch_tuned", "model=sage", *INPUTS["sparse"].split(), INFERENCE)
    )
    assert not engine.infer().requires_grad and not engine.optimiser.state
    assert engine.features.transposed is None and engine._full_matrix.transposed is None
    assert torch.is_grad_enabled()


@pytest.mark.parametrize(
    ("words", "most"),
    [
        ("", 0.4),  # the graph's scale and order, and two arrays of scores
        ("model.layers=5 graph.features=7", 2.9),
        ("+recipe=ogb model.layers=5 graph.features=20", 4),
        ("+recipe=ogb model.layers=5 graph.features=20 model=sage", 5),
    ],
)
def test_fused_holds_a_few_arrays_at_any_depth(words, most):
    """In units of nodes x hidden. Training holds one for each layer, or Adam's two."""
    case, nodes = case_of(*words.split(), "model.hidden=32", INFERENCE), 20_000
    FusedEngine(make_problem(case, random_graph(nodes, nodes, 0)))  # which compiles
    problem = make_problem(case, random_graph(nodes, nodes, 0))
    tracemalloc.start()
    engine = FusedEngine(problem)
    engine.infer()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < most * nodes * 32 * 4


@pytest.mark.parametrize("classes", [2, 128, 129])
def test_the_loss_is_that_of_the_training_nodes(classes):
    words = f"graph.classes={classes}", "graph.labels=random", "graph.train_share=0.4"
    problem = make_problem(case_of(*words), random_graph(5000, 10, 0))
    logits, mask = torch.randn(5000, classes), problem.train_mask
    labels = torch.tensor(problem.labels[mask]).long()
    expected = torch.nn.functional.cross_entropy(logits[mask], labels).item()
    assert TrainingLoss(problem)(logits.numpy()) == pytest.approx(expected, rel=1e-5)
    logits[np.argmin(mask), 0] = torch.inf
    assert np.isnan(TrainingLoss(problem)(logits.numpy()))
