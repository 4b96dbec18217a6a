"""Cases that cannot fit end at once, and the bound that says so is below every true peak."""

import re
from pathlib import Path

import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.harness.runner.least_memory import cannot_fit, least_bytes
from gcnbench.harness.runner.planning import make_plan
from tests.helpers import UNTRACKED, case_of, engine_class, rows, sweep

GIB = 2**30
PRODUCTS = "+shape=products", "+recipe=ogb"


def run(*words):
    assert main([*words, "cache_dir=cache", "out=out", UNTRACKED]) == 0
    return rows()


@pytest.mark.parametrize(
    "words",
    [
        ("+shape=papers100m", "engine=fused,scipy"),
        (*PRODUCTS, "engine=pyg,pyg_sparse,torch_tuned"),
        ("+shape=reddit", "+recipe=ogb", "model.layers=2", "engine=pyg"),
    ],
)
def test_no_graph_is_made_for_a_case_that_cannot_fit(words, no_report):
    found = run(*words, "limits.memory=6GiB")
    assert {(row["status"], row["error"][:10]) for row in found} == {("oom", "cannot fit")}
    assert not list(Path("cache/graphs").iterdir())
    assert run(*words, "limits.memory=6GiB") == found


def test_it_is_tried_on_request(no_report):
    words = "graph.nodes=2e6", "graph.edges=1e12"
    assert [row["phase"] for row in run(*words)] == [None]
    assert run(*words, "limits.skip_larger=false")[-1]["phase"] == "graph"


def test_an_engine_that_may_recompute_is_held_only_to_its_inputs():
    assert GIB < least_bytes(case_of(*PRODUCTS, "engine=fused")) < 1.5 * GIB


def test_rows_that_a_tuned_engine_may_leave_out_do_not_count():
    plain, tuned = (
        least_bytes(case_of(*PRODUCTS, "model.norm=null", f"engine={name}"))
        for name in ("torch", "torch_tuned")
    )
    assert tuned < 1.5 * GIB and plain > 6 * GIB


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["torch_bag", "pyg", "pyg_sparse"])
@pytest.mark.parametrize("options", [(), ("model.norm=null", "model.dropout=0", "model.layers=2")])
def test_the_bound_is_below_the_peak(engine, options, no_report):
    engine_class(engine)
    words = *PRODUCTS, f"engine={engine}", "model=gcn,sage,gat", "graph.edges_per_node=3", *options
    size = "graph.nodes=8000", "train.epochs=1", "train.warmup=0"
    for planned, row in zip(make_plan([*words, *size]).cases, sweep(*words, *size), strict=True):
        assert least_bytes(planned.case) < row["peak_cpu_bytes"], row["model"]


def test_fused_is_refused_by_its_plan_with_what_would_fit(no_report):
    (row,) = run(*PRODUCTS, "limits.memory=4GiB")
    assert (row["status"], row["phase"]) == ("oom", None)
    assert re.match(r"cannot fit: it needs about [\d.]+ GiB, and the limit is 4 GiB", row["error"])
    assert "add model.hidden=64" in row["error"] and not list(Path("cache/graphs").iterdir())


def test_fused_is_run_near_its_limit():
    needed = gcnbench.plan(3 * 10**6, 6 * 10**6, threads=1).training_bytes
    near = case_of("graph.nodes=3e6", f"limits.memory={needed}")
    assert cannot_fit(near) is None
