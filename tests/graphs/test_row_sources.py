"""Features that come a piece at a time are those that come whole."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gcnbench
from gcnbench.base.errors import CorruptGraph, UsageError
from gcnbench.graphs.dataset import Dataset, describe
from gcnbench.graphs.encoding import encoding_of
from gcnbench.graphs.files import content_digest, load_dataset, save_dataset
from gcnbench.graphs.readers import read_graph
from gcnbench.graphs.row_source import RowSource
from gcnbench.graphs.uniform import random_graph
from gcnbench.training.inputs import make_problem
from tests.helpers import MIB, case_of, sweep

NODES = 60


@pytest.fixture
def streamed(monkeypatch):
    """Call it to have every file count as large."""

    def from_now_on():
        monkeypatch.setattr("gcnbench.graphs.readers.npy.LARGE_BYTES", 0)
        monkeypatch.setattr("gcnbench.graphs.row_source.PIECE_BYTES", 150)

    return from_now_on


def files(x, linked=None):
    linked = np.arange(len(x) if linked is None else linked)
    np.save("edges.npy", np.column_stack([linked, np.roll(linked, 1)]))
    np.save("x.npy", x)
    np.save("y.npy", np.arange(len(x)) % 3)


def some_features():
    return np.random.default_rng(0).normal(size=(NODES, 5))


@pytest.mark.parametrize("keys", ["features=1", "features=7", "features=6 normalise_features=true"])
def test_any_rows_of_drawn_features_are_those_of_the_array(keys):
    case, graph = case_of(*(f"graph.{key}" for key in keys.split())), random_graph(NODES, 9, 0)
    whole, source = (make_problem(case, graph, pieces=on).features for on in (False, True))
    assert isinstance(whole, np.ndarray) and source.shape == whole.shape

    @given(st.integers(0, NODES), st.integers(0, NODES))
    def check(one, other):
        start, stop = sorted([one, other])
        np.testing.assert_array_equal(source.read(start, stop), whole[start:stop], strict=True)

    check()


def test_cached_features_stay_in_the_file_once_their_checksum_holds():
    x, file = some_features().astype(np.float32), Path("d.npz")
    save_dataset(Dataset(random_graph(NODES, 9, 0), x), file)
    np.testing.assert_array_equal(load_dataset(file, pieces=True).features.read(7, 31), x[7:31])
    np.testing.assert_array_equal(np.load(file)["features"], x)
    file.write_bytes(file.read_bytes().replace(x[-1].tobytes(), bytes(20)))
    with pytest.raises(CorruptGraph, match="CRC"):
        load_dataset(file, pieces=True)


@pytest.mark.parametrize("linked", [NODES, NODES - 9])
@pytest.mark.parametrize("missing", [None, "zero", "mean"])
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), (">f8", "C"), ("f2", "F")])
def test_a_large_file_is_read_as_a_small_one_is(dtype, order, missing, linked, streamed):
    x = some_features().astype(dtype, order)
    if missing:
        x[[3, 40, 41], [1, 1, 4]] = np.nan, np.inf, np.nan
    files(x, linked)
    small = read_graph("edges.npy", features_from="x.npy", missing_features=missing)
    streamed()
    large = read_graph("edges.npy", features_from="x.npy", missing_features=missing)
    assert isinstance(large.features, RowSource) and describe(large) == describe(small)
    np.testing.assert_array_equal(large.features.whole(), small.features)
    assert content_digest(large) == content_digest(small)
    np.testing.assert_allclose(encoding_of(large).feature_means, encoding_of(small).feature_means)


def test_a_fault_in_a_large_file_is_named(streamed):
    streamed()
    x = some_features()
    x[47, 2] = 1e300
    files(x)
    with pytest.raises(UsageError, match="row 47, column 2 is not finite in float32"):
        read_graph("edges.npy", features_from="x.npy")
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    with pytest.raises(UsageError, match="truncated"):
        read_graph("edges.npy", features_from="x.npy")


def test_large_features_reach_the_cache_without_being_held():
    files(np.ones((2**12, 2**12), np.float32))
    read_graph("edges.npy", labels_from="y.npy")  # which imports
    tracemalloc.start()
    dataset = read_graph("edges.npy", features_from="x.npy")
    assert describe(dataset)["feature_density"] == 1
    save_dataset(dataset, Path("d.npz"), encoding_of(dataset))
    assert load_dataset(Path("d.npz"), pieces=True).features.shape == (2**12, 2**12)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * MIB


@pytest.mark.filterwarnings("ignore:The graph was made symmetric")
def test_a_fit_on_a_large_file_predicts_until_the_file_changes(streamed):
    files(some_features())
    keys = {"features": "x.npy", "labels": "y.npy", "epochs": 3, "normalise_features": True}
    small = gcnbench.fit("edges.npy", **keys)
    streamed()
    large = pickle.loads(pickle.dumps(gcnbench.fit("edges.npy", **keys)))
    np.testing.assert_allclose(large.losses, small.losses, rtol=1e-5)
    for logits in large.logits(), large.logits("edges.npy", "x.npy"):
        np.testing.assert_allclose(logits, small.logits(), atol=1e-5)
    np.save("x.npy", np.ones((NODES, 6)))
    with pytest.raises(UsageError, match=r"x\.npy: it has changed"):
        large.predict()


@pytest.mark.slow
@pytest.mark.parametrize("graph", ["graph.features=4", "graph=blocks"])
def test_only_an_engine_that_reads_pieces_is_given_them(graph, no_report):
    Path("piecewise.py").write_text(
        "from gcnbench.engines.scipy_manual import ScipyEngine\n"
        "class Whole(ScipyEngine):\n"
        "    def __init__(self, problem):\n"
        "        if hasattr(problem.features, 'whole'):\n"
        "            self.implementation, problem.features = 'pieces', problem.features.whole()\n"
        "        super().__init__(problem)\n"
        "class Pieces(Whole):\n"
        "    reads_pieces = True\n"
    )
    targets = "engine.target=piecewise:Whole,piecewise:Pieces"
    whole, pieces = sweep("--config-dir=.", "engine=scipy", targets, graph)
    assert whole["implementation"] != pieces["implementation"] == "pieces"
    assert whole["losses"] == pieces["losses"]
