import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcnbench.engines.fused import FusedEngine
from gcnbench.fused.kernels.cpu import layout, reordering
from gcnbench.fused.kernels.cpu.vector import load, store
from gcnbench.fused.kernels.cpu.vector_math import exp, log
from gcnbench.graphs.reach import reach_of
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from tests.helpers import case_of, engine_of


@pytest.mark.parametrize(
    ("ours", "exact", "inputs"),
    [(exp, np.exp, np.linspace(-87, 0, 16000)), (log, np.log, np.geomspace(1, 1e7, 16000))],
)
def test_vector_functions_have_float32_accuracy(ours, exact, inputs):
    @numba.njit
    def apply(x, out):
        for offset in range(0, len(x), 16):
            store(out, offset, ours(load(x, offset, 16)))

    x, out = inputs.astype(np.float32), np.empty(16000, np.float32)
    apply(x, out)
    np.testing.assert_allclose(out, exact(x.astype(float)), rtol=3e-7)


@pytest.mark.parametrize("features", ["graph.feature_density=1", "graph.feature_density=0.5"])
def test_dropout_masks_are_independent_across_cells_epochs_and_layers(features):
    words = "graph.nodes=2000 graph.features=64 model.hidden=64 model.dropout=0.5", features
    engine, masks = engine_of(case_of(*" ".join(words).split())), []
    for _ in range(2):
        engine.step(lambda part: None)
        masks += [2.0 * mask.reshape(-1)[:64_000] - 1 for mask in engine.dropout_masks()]
    first, *others = masks
    others += [np.roll(first, shift) for shift in (1, 16, 64)]
    assert max(abs((first * other).mean()) for other in [*others, 1]) < 4 / first.size**0.5


def test_a_mixed_up_kernel_cache_is_rebuilt():
    Path("doubling.py").write_text(
        "import numba\n"
        "from gcnbench.fused.kernels.cpu.compiling import Static, bind\n"
        "double = numba.njit(cache=True)(lambda x: 2 * x)\n"
        "print(*(bind(double, Static(x))() for x in (1, 2)))\n"
    )

    def run():
        env = {**os.environ, "NUMBA_CACHE_DIR": "compiled"}
        return subprocess.check_output([sys.executable, "doubling.py"], text=True, env=env).split()

    assert run() == ["2", "4"]
    first, second = sorted(Path("compiled").rglob("*.nbc"))
    second.write_bytes(first.read_bytes())
    assert run() == ["2", "4"]


@given(st.integers(1, 5000), st.integers(0, 5), st.integers(1, 7), st.floats(0, 1))
def test_reordering_renumbers_the_same_graph(nodes, density, threads, share):
    graph = random_graph(nodes, min(density * nodes, nodes * (nodes - 1) // 2), 0, weighted=True)
    reach = reach_of(graph, np.random.default_rng(0).random(nodes) < share**3, 3)
    order = reordering.degree_order(graph.indptr, reach.order(), reach.counts)
    assert (np.diff(reach.hops[order].astype(int)) >= 0).all()
    rows, near = np.arange(nodes, dtype=np.float32)[:, None], max(reach.counts, default=0)
    reordering.reorder_rows(rows, order)
    assert (rows[:, 0] == order).all()
    expected = graph.adjacency()[order][:, order]
    reordering.reorder_graph(graph.indptr, graph.indices, graph.weights, order, threads, near)
    assert (graph.adjacency() != expected).nnz == 0


@pytest.mark.parametrize("threads", [2, 7, 32])
def test_skewed_degrees_give_each_thread_equal_work(threads):
    degrees = (3000 / np.arange(1, 100_001) ** 0.7).astype(int)
    indptr = np.concatenate([[0], degrees.cumsum()])
    bounds = layout.balanced_bounds(indptr, threads, layout.ROW_COST)
    work = np.diff(indptr[bounds]) + layout.ROW_COST * np.diff(bounds)
    assert (bounds[0], bounds[-1], len(work)) == (0, len(degrees), threads)
    assert work.max() < 1.1 * work.mean()


@pytest.mark.parametrize("layers", [2, 3])
def test_fused_is_right_when_the_softmax_saturates(layers):
    problem = make_check_problem(case_of(f"model.layers={layers}"))
    problem.weights[0] *= 3000
    check_engine(FusedEngine, problem)
