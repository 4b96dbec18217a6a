"""`engine.compile=true`. Each model takes the compiler some tens of seconds."""

from functools import partial

import pytest

from gcnbench import Unsupported, UsageError
from gcnbench.harness.worker.check import check_engine, make_check_problem
from tests.engines.variants import INPUTS, OPTIONS, variant_case
from tests.helpers import case_of, compiler_counters, engine_class, sweep

ENGINES = "torch", "torch_tuned", "torch_bag"


def compiled(engine):
    return partial(engine_class(engine), compile=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "variant", "options", "inputs", "precision"),
    [
        ("torch_bag", "gcn", "ogb", "dense, weighted", "float32"),
        ("torch_tuned", "sage", "ogb", "dense, weighted", "bfloat16"),
        ("torch_tuned", "gat", "tuned", "dense, weighted", "float32"),
        ("torch", "gcn", "all", "sparse", "float32"),
        ("torch_tuned", "drop_edge", "one layer", "identity", "float32"),
    ],
)
def test_one_graph_is_compiled_in_set_up_and_matches_the_reference(
    engine, variant, options, inputs, precision
):
    counters = compiler_counters()

    def build(problem):
        counters.clear()
        trainer = compiled(engine)(problem)
        assert "compiled" in trainer.implementation
        assert (counters["stats"]["unique_graphs"], counters["graph_break"]) == (1, {})
        return trainer

    words = OPTIONS[options], INPUTS[inputs], f"precision={precision} graph.train_share=0.05"
    case = variant_case(variant, *words)
    check_engine(build, make_check_problem(case))
    assert counters["stats"]["unique_graphs"] == 1


@pytest.mark.slow
def test_a_row_says_that_it_was_compiled_and_has_the_plain_losses(no_report):
    plain, fast = sweep("engine=torch_tuned", "engine.compile=false,true")
    assert (plain["implementation"], fast["implementation"]) == (None, "torch, compiled")
    assert fast["losses"] == pytest.approx(plain["losses"], rel=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_key_at_its_default_leaves_the_case_alone(engine):
    assert case_of(f"engine={engine}", "engine.compile=false") == case_of(f"engine={engine}")
    assert case_of(f"engine={engine}", "engine.compile=true").engine.options == {"compile": True}
    with pytest.raises(UsageError, match=r"engine\.compile=3"):
        case_of(f"engine={engine}", "engine.compile=3")


def test_mini_batches_are_refused():
    with pytest.raises(Unsupported, match="each mini-batch has other shapes"):
        compiled("torch")(make_check_problem(variant_case("fastgcn")))


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(Unsupported, match="there is no no-such-compiler"):
        compiled("torch")(make_check_problem(variant_case("gcn")))
