"""What each profiler finds, in an engine whose work is known."""

import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from gcnbench.engines.scipy_manual import ScipyEngine
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.profiling import profile_epoch
from gcnbench.harness.worker.profiling.kernels import (
    BETWEEN,
    NAMES,
    profile_kernels,
)
from gcnbench.harness.worker.profiling.lines import profile_lines
from gcnbench.harness.worker.profiling.torch_operators import profile_torch
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.helpers import MIB, bundled, case_of, engine_of

DistributedEngine = bundled("engine", "distributed")
FILE = Path("trace.json")
SMALL = "model.hidden=24 graph.features=20 graph.classes=5 graph.labels=random graph.nodes=600"


def engine_with(words):
    return engine_of(case_of(*words.split()))


def by_name(costs):
    return {operation["name"]: operation for operation in costs.costliest(1000)}


def spans():
    return [event for event in json.loads(FILE.read_text())["traceEvents"] if event["ph"] == "X"]


@pytest.mark.parametrize(
    "words",
    [
        "",
        "model.layers=3 graph.features=90 graph.feature_density=0.05 model.dropout=0.4",
        f"+recipe=ogb {SMALL} threads=2",
        f"+recipe=tuned {SMALL} model=gat",
    ],
)
def test_a_profiled_epoch_of_our_kernels_is_a_real_one(words):
    profiled, plain = engine_with(words), engine_with(words)
    costs = profile_kernels(profiled.network, FILE)
    plain.step(no_lap)
    assert profiled.step(no_lap) == plain.step(no_lap)
    found = by_name(costs)
    assert "Adam" in found and found.keys() <= {*NAMES.values(), BETWEEN}
    assert sum("loss and its gradient" in name for name in found) == 1
    traced = sum(span["dur"] for span in spans() if span["name"] in found)
    assert traced == pytest.approx(1e6 * costs.seconds)


@pytest.mark.parametrize("words", ["graph.features=7 model.layers=3", f"+recipe=ogb {SMALL}"])
def test_in_inference_each_layer_has_its_sparse_product(words):
    found = by_name(profile_kernels(engine_with(f"{words} mode=inference").network, FILE))
    assert (found["sparse product"]["calls"], found[NAMES["unpad"]]["calls"]) == (3, 2)
    assert not any("backward" in name or "Adam" in name for name in found)


def test_the_time_within_a_pass_goes_to_the_step_that_takes_it():
    def shares(edges):
        engine = engine_with(f"+recipe=ogb {SMALL} graph.edges={edges} mode=inference")
        runs = [profile_kernels(engine.network, FILE) for _ in range(5)]
        return np.median([by_name(run)["sparse product"]["seconds"] / run.seconds for run in runs])

    assert shares(1) < 0.4 and shares(170_000) > 0.6


def test_our_kernels_memory_is_that_of_their_arrays():
    fields = profile_epoch(engine_with("graph.nodes=20000"), False, "cpu", FILE)
    found = {own["name"]: own["bytes"] for own in fields["profile_operations"]}
    weights_and_moments = 3 * 20_000 * 32 * 4
    assert 1 < found[NAMES["update_first"]] / weights_and_moments < 1.2


def test_torch_tells_sparse_products_from_dense_ones():
    engine = engine_with("engine=torch_tuned graph.nodes=2000 model.layers=3")
    found = by_name(profile_torch(partial(engine.step, no_lap), "cpu", FILE))
    product = found["sparse product"]
    assert product["calls"] == found["sparse product, backward"]["calls"] == 3
    assert product["bytes"] == pytest.approx(2000 * (32 + 32 + 2) * 4, rel=0.01)
    assert (found["aten::matmul"]["calls"], found["MmBackward0"]["calls"]) == (2, 2)
    (epoch,) = (span for span in spans() if span["name"] == "epoch")
    assert sum(own["seconds"] for own in found.values()) == pytest.approx(epoch["dur"] / 1e6, 0.01)


def test_a_ranks_kernel_is_named():
    engine = DistributedEngine(make_problem(case_of("mode=inference"), random_graph(300, 600, 0)))
    fields = profile_epoch(engine, True, "cpu", FILE)
    assert {own["name"]: own["calls"] for own in fields["profile_operations"]}[
        "sparse product"
    ] == 2


class Wasteful(ScipyEngine):
    def _update(self, gradients):
        np.ones(8 * MIB, np.uint8).sum()
        time.sleep(0.2)
        super()._update(gradients)


def test_without_torch_each_line_has_its_own_time_and_memory():
    engine = Wasteful(make_problem(case_of(), random_graph(300, 600, 0)))
    operations = profile_lines(partial(engine.step, no_lap), Wasteful, FILE).costliest(1000)
    sleep, caller = (
        next(own for own in operations if own["name"].endswith(code))
        for code in (" time.sleep(0.2)", " self._update(gradients)")
    )
    assert sleep["seconds"] >= 0.2 > caller["seconds"] and sleep["calls"] == caller["calls"] == 1
    largest = max(operations, key=lambda own: own["bytes"] or 0)
    assert "np.ones" in largest["name"] and largest["bytes"] == pytest.approx(8 * MIB, rel=0.05)
    (product,) = (own for own in operations if "x = self.adjacency @" in own["name"])
    assert product["name"].startswith("scipy_manual.py:") and product["calls"] == 2
    assert sleep["name"] in {span["name"] for span in spans()}
