"""Bias, norm, skip, head, input dropout and bfloat16 on the torch engines."""

import numpy as np
import pytest
import torch

from gcnbench import UsageError
from gcnbench.base.errors import Incorrect
from gcnbench.fitting.on_torch import OnTorch
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.models.modules.epilogue import Epilogue
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.engines.variants import FEW_SAMPLES, INPUTS, OPTIONS, VARIANTS, variant_case
from tests.helpers import engine_class

CLASSIC = "gcn", "sage", "gat"
REFUSED = {
    "sgc": ("norm", "skip", "head"),
    "fastgcn": ("skip",),
    "gat recipe": ("skip",),
}


def case_with(variant, options, *overrides):
    """Without the options that the variant refuses."""
    refused = tuple(f"model.{name}=" for name in REFUSED.get(variant, ()))
    words = [word for word in OPTIONS[options].split() if not word.startswith(refused)]
    decay = "train.weight_decay=1e-3"
    return variant_case(variant, *words, FEW_SAMPLES.get(variant, ""), decay, *overrides)


def check(case, *engines):
    for engine in engines:
        build = engine_class(engine) if isinstance(engine, str) else engine
        check_engine(build, make_check_problem(case))


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("variant", CLASSIC)
def test_the_classic_models_match_the_reference(variant, options, inputs):
    check(case_with(variant, options, INPUTS[inputs]), "torch", "torch_tuned", "torch_bag")


@pytest.mark.parametrize(
    ("options", "inputs"), [("ogb", "dense, weighted"), ("tuned", "sparse"), ("all", "identity")]
)
@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - CLASSIC))
def test_the_other_models_match_the_reference(variant, options, inputs):
    check(case_with(variant, options, INPUTS[inputs]), "torch", "torch_tuned", OnTorch)


@pytest.mark.parametrize(
    ("variant", "option"), [(variant, name) for variant in REFUSED for name in REFUSED[variant]]
)
def test_an_option_that_makes_no_sense_is_refused_by_name(variant, option):
    setting = f"model.{option}={'layer' if option == 'norm' else 'true'}"
    with pytest.raises(UsageError, match=setting):
        variant_case(variant, setting)


@pytest.mark.parametrize("engine", ["torch", "torch_tuned"])
def test_the_check_finds_an_evaluation_without_running_statistics(engine, monkeypatch):
    monkeypatch.setattr(Epilogue, "train", lambda self, mode=True: self)
    with pytest.raises(Incorrect, match="logits"):
        check(case_with("gcn", "ogb", INPUTS["dense, weighted"]), engine)


def test_a_last_mini_batch_of_one_node_passes_batch_norm():
    case = case_with("sage_sampled", "all", "model.batch_size=8")
    engine = engine_class("torch_tuned")(make_problem(case, random_graph(9, 12, 0)))
    assert np.isfinite(engine.step(no_lap))
    assert np.isfinite(engine.logits()).all()


@pytest.mark.parametrize(
    ("inputs", "native"), [*((name, False) for name in INPUTS), ("dense, weighted", True)]
)
@pytest.mark.parametrize("options", ["ogb", "tuned"])
@pytest.mark.parametrize("variant", CLASSIC)
def test_the_classic_models_in_bfloat16(variant, options, inputs, native, monkeypatch):
    """Either path runs on any CPU."""
    monkeypatch.setattr("gcnbench.models.torch_parts.dense.CPU_HAS_BFLOAT16", native)
    monkeypatch.setattr("gcnbench.models.torch_parts.dense.WIDENED_ROWS", 64)
    case = case_with(variant, options, INPUTS[inputs], "precision=bfloat16")
    check(case, "torch", "torch_tuned", "torch_bag")


@pytest.mark.parametrize("inputs", ["dense, weighted", "sparse"])
@pytest.mark.parametrize("variant", sorted(VARIANTS.keys() - CLASSIC))
def test_the_other_models_in_bfloat16(variant, inputs):
    check(case_with(variant, "ogb", INPUTS[inputs], "precision=bfloat16"), "torch", OnTorch)


@pytest.mark.parametrize("engine", ["torch", "torch_tuned", "torch_bag"])
@pytest.mark.parametrize("variant", CLASSIC)
def test_bfloat16_keeps_narrow_activations_and_wide_weights_and_says_so(variant, engine):
    case = case_with(variant, "ogb", "graph.features=16 model.hidden=64 precision=bfloat16")
    trainer, kept = engine_class(engine)(make_problem(case, random_graph(300, 10, 0))), []

    def keep(tensor):
        if tensor.shape == (300, 64) and tensor.element_size() > 1:
            kept.append(tensor.dtype)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        trainer.step(no_lap)
    assert set(kept) == {torch.bfloat16}
    assert {a.dtype.name for a in trainer.weights() + trainer.first_moments()} == {"float32"}
    assert trainer.implementation in ("torch, native bfloat16", "torch, emulated bfloat16")
