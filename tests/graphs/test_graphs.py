import tracemalloc
from collections import Counter
from math import comb
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gcnbench.base.errors import CorruptGraph
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.files import load_dataset, save_dataset
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.uniform import random_graph


@given(st.integers(1, 60), st.floats(0, 1), st.integers(0, 2**32), st.booleans())
def test_exactly_the_edges_asked_for_in_a_simple_graph(nodes, share, seed, weighted):
    edges = round(share * comb(nodes, 2))
    graph = random_graph(nodes, edges, seed, weighted)
    dense = graph.adjacency().toarray()
    assert (graph.nodes, graph.edges, np.count_nonzero(dense)) == (nodes, edges, 2 * edges)
    assert (dense == dense.T).all() and not dense.diagonal().any()
    assert len({tuple(edge) for edge in graph.edge_list()}) == edges


def test_the_seed_fixes_the_graph():
    first, again, other = (random_graph(500, 1000, seed).edge_list() for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("edges", [2, 3, 5])
def test_every_graph_on_four_nodes_is_equally_likely(edges):
    counts = Counter(random_graph(4, edges, seed).edge_list().tobytes() for seed in range(400))
    assert len(counts) == comb(6, edges)
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_degrees_and_triangles_match_networkx():
    ours = [nx.from_scipy_sparse_array(random_graph(150, 600, s).adjacency()) for s in range(25)]
    theirs = [nx.gnm_random_graph(150, 600, seed=s) for s in range(25)]
    for measure in (lambda g: dict(g.degree).values(), lambda g: [sum(nx.triangles(g).values())]):
        a, b = ([x for graph in graphs for x in measure(graph)] for graphs in (ours, theirs))
        assert stats.ks_2samp(a, b, method="asymp").pvalue > 0.01


def test_many_nodes_take_linear_memory_and_do_not_overflow():
    nodes, edges = 1_000_000, 200_000
    tracemalloc.start()
    graph = random_graph(nodes, edges, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 64 * (nodes + edges)
    assert stats.kstest(graph.edge_list().ravel() / nodes, "uniform").pvalue > 0.001


def test_normalisation_of_a_path_with_an_isolated_node():
    graph = Graph.from_edges(4, np.array([[0, 1], [1, 0], [2, 1], [2, 2]]))
    edge = 6**-0.5
    expected = [[1 / 2, edge, 0, 0], [edge, 1 / 3, edge, 0], [0, edge, 1 / 2, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(graph.normalised().toarray(), expected, rtol=1e-6)


@given(st.data())
def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path_factory, data):
    file, graph = Path(tmp_path_factory.mktemp("graph"), "g.npz"), random_graph(30, 60, 0, True)
    save_dataset(Dataset(graph), file)
    content = bytearray(file.read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    file.write_bytes(content[: data.draw(st.sampled_from([place, len(content)]))])
    try:
        loaded = load_dataset(file).graph
    except CorruptGraph:
        return
    assert (loaded.adjacency() != graph.adjacency()).nnz == 0
