"""A graph that is made or read in pieces, on disk, is the one that is made in memory."""

import os
import tracemalloc
from contextlib import contextmanager
from math import comb
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gcnbench.base.errors import UsageError
from gcnbench.graphs import disk_array, pairs, spool
from gcnbench.graphs.dataset import as_dataset, describe, ids_of
from gcnbench.graphs.files import content_digest, load_dataset, save_dataset
from gcnbench.graphs.readers import large_files, npy, read_graph
from gcnbench.graphs.sampling import distinct_integers
from tests.harness.runner.sweeps import linux
from tests.helpers import MIB, bundled, sweep

# Of (300 nodes, 2,000 edges), weighted, and of the dense (40, 770), at seed 3. Stored results stand
# for these graphs, so a generator that gives others needs a new identity.
DIGESTS = {
    "random": ("4ee7b3e49840d4e7", "40cf7f2343952be1"),
    "power_law": ("6f87701d8b3334b3", "4c6ea1451c1cf2b1"),
    "rmat": ("97667c4411538aa6", "1b0881827e43a9db"),
    "small_world": ("d8b2dedc658cf5ee", "e900a6994790b300"),
    "blocks": ("0c1e4741136908ee", "ec8173ba2d342026"),
}


@contextmanager
def on_disk(held=2000, piece=400):
    """Every file counts as large, and memory as holding only so many bytes."""
    with pytest.MonkeyPatch.context() as patch, spool.spilling(Path()):
        patch.setattr(spool, "HELD_BYTES", held)
        patch.setattr(disk_array, "PIECE_BYTES", piece)
        patch.setattr(large_files, "BLOCK_BYTES", piece)
        for module in npy, large_files:
            patch.setattr(module, "LARGE_BYTES", 0)
        yield patch


def cached(made):
    save_dataset(as_dataset(made), Path("graph.npz"))
    return content_digest(load_dataset(Path("graph.npz")))


@pytest.mark.parametrize("name", DIGESTS)
def test_a_seed_gives_the_graph_that_it_always_gave(name):
    generate, sizes = bundled("graph", name), [(300, 2000, 3, True), (40, 770, 3)]
    keys = {"features": 0} if name == "blocks" else {}  # theirs pass through LAPACK
    assert tuple(cached(generate(*size, **keys)) for size in sizes) == DIGESTS[name]
    in_memory = [cached(generate(*size)) for size in sizes]
    with on_disk():
        made = [as_dataset(generate(*size)) for size in sizes]
        assert not any(isinstance(own.graph.indices, np.ndarray) for own in made)
        assert list(map(cached, made)) == in_memory
    assert os.listdir() == ["graph.npz"]


@settings(max_examples=40)
@given(st.integers(0, 2000), st.floats(0, 1), st.integers(0, 9))
def test_a_sample_in_pieces_is_the_sample_in_memory(population, share, seed):
    count, rngs = round(share * population), [np.random.default_rng(seed) for _ in range(2)]
    with on_disk() as patch:
        patch.setattr(pairs, "MOST_DRAWS", 77)
        found = [n for piece in pairs.uniform_sample(rngs[0], population, count) for n in piece]
    assert found == distinct_integers(rngs[1], population, count).tolist()
    assert rngs[0].random() == rngs[1].random()


def test_a_graph_reaches_the_cache_and_leaves_it_in_bounded_memory():
    generate, edges = bundled("graph", "random"), 2 * MIB
    with on_disk(held=MIB, piece=2**15) as patch:
        patch.setattr(pairs, "MOST_DRAWS", 2**14)
        tracemalloc.start()
        save_dataset(as_dataset(generate(20_000, edges, 0)), Path("graph.npz"))
        making = tracemalloc.get_traced_memory()[1]
        graph = load_dataset(Path("graph.npz")).graph
        loading = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert graph.edges == edges and making < 5 * MIB and loading < 8 * edges + 2 * MIB


@linux
def test_a_full_disk_is_a_clear_error():
    with on_disk() as patch, pytest.raises(UsageError, match=r"No space left.*set cache_dir"):
        patch.setattr("tempfile.TemporaryFile", lambda **_: open("/dev/full", "r+b", 0))  # noqa: SIM115
        bundled("graph", "random")(300, comb(300, 2) // 9, 0)


def outcome(path, **keys):
    try:
        dataset = read_graph(path, **keys)
    except UsageError as error:
        return str(error)
    return describe(dataset), cached(dataset), ids_of(dataset).tolist(), dataset.one_way


def read_both_ways(path, streams, **keys):
    whole = outcome(path, **keys)
    with on_disk() as patch:
        if streams:
            patch.delattr("gcnbench.graphs.readers.open_path")
        assert outcome(path, **keys) == whole
    return whole


def some_edges(seed=0, rows=400):
    return np.random.default_rng(seed).integers(0, 50, (rows, 2))


@settings(max_examples=25)
@given(
    st.integers(0, 99),
    st.sampled_from([(1, 0), (1, 1), (3, -20), (10**7, 5)]),
    st.sampled_from(["i4", ">i8", "u8"]),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_an_array_of_edges_in_pieces(seed, spacing, dtype, forms):
    (both_ways, transposed, by_column), ends = forms, some_edges(seed) * spacing[0] + spacing[1]
    ends = np.vstack([ends, ends[:, ::-1]]) if both_ways else ends
    np.save("e.npy", (ends.T if transposed else ends).astype(dtype, "F" if by_column else "C"))
    found, _, ids, one_way = read_both_ways("e.npy", streams=True)
    assert found["edges"] == len({frozenset(row) for row in ends.tolist() if row[0] != row[1]})
    assert ids == np.unique(ends.astype(dtype)).tolist() and one_way != both_ways


def test_features_add_isolated_nodes_to_a_graph_on_disk():
    np.save("e.npy", 2 * some_edges())
    np.save("x.npy", np.arange(240.0).reshape(120, 2))
    assert read_both_ways("e.npy", True, features_from="x.npy")[0]["nodes"] == 120


@pytest.mark.parametrize(
    ("top", "row", "end", "streams"),
    [
        ("", "{} {}\n", "", True),
        ("# A graph\n# Nodes: 50 Edges: 400\n", "{}\t{}\n", "\n\n", True),
        ("# Nodes: 50 Edges: 999\n", "{}\t{}\n", "", True),
        ("\ufeffsource,target,weight\r\n", "{},{},0.5\r\n", "7,8,1", True),
        ("time;from;to\n", "17;{};{}\n", "", True),
        ("0,1\n", "1{},1{}\n", "", True),
        ("0,1\n", "{},{}\n", "", True),
        ("901 901\n", "{} {}\n", "", True),
        ("50 400\n", "{} {}\n", "", False),
        ("% sym\n% 400 50 50\n", "{} {}\n", "", False),
        ("", "{} {}\n", "007 8\n", False),
        ("", "{} {}\n", "7.0 8\n", False),
        ("", "{} {}\n", "# more\nann 8\n", False),
        ("", "{} {} 1\n", "7 8", False),
        ("", "{},{}\n", "7,\n", False),
        ("from to\r", "{} {}\r\n", "", False),
    ],
)
def test_an_edge_list_in_pieces_or_else_whole(top, row, end, streams):
    text = top + "".join(row.format(*ends) for ends in some_edges()) + end
    Path("e.txt").write_bytes(text.encode())
    read_both_ways("e.txt", streams)


@pytest.mark.slow
def test_a_sweep_makes_a_graph_on_disk_and_keeps_only_its_file(no_report):
    words = "graph.nodes=50000", "graph.edges=17e6", "engine=scipy", "model.hidden=2"
    (row,) = sweep(*words, "train.epochs=1", "train.warmup=0")
    assert (row["status"], row["edges"]) == ("ok", 17_000_000)
    assert sorted(file.suffix for file in Path("cache").rglob("graphs/*")) == [".json", ".npz"]
