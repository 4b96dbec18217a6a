import tracemalloc
from collections import Counter
from math import comb

import networkx as nx
import numpy as np
import pytest
from scipy import stats

from gcnbench import Graph
from gcnbench.graphs.uniform import random_graph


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
