"""The generators, with NetworkX as the reference for their statistics."""

from math import comb

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import bundled

GENERATORS = "random", "power_law", "rmat", "small_world", "blocks"
SEEDS = range(4)


def generated(name, *arguments, **keys):
    return bundled("graph", name)(*arguments, **keys)


def graph_of(name, *arguments):
    made = generated(name, *arguments)
    return getattr(made, "graph", made)


def network(dataset):
    return nx.from_scipy_sparse_array(dataset.graph.adjacency())


def degree_quantiles(networks):
    degrees = [[degree for _, degree in own.degree] for own in networks]
    return np.quantile(degrees, [0.5, 0.9, 0.99, 1], axis=1).mean(axis=1)


@pytest.mark.parametrize("name", GENERATORS)
@given(
    st.integers(1, 70), st.sampled_from([0, 0.03, 0.3, 0.9, 1]), st.integers(0, 9), st.booleans()
)
def test_exactly_the_edges_asked_for_in_a_simple_graph(name, nodes, density, seed, weighted):
    edges = round(density * comb(nodes, 2))
    graph = graph_of(name, nodes, edges, seed, weighted)
    matrix = graph.adjacency()
    assert (graph.nodes, graph.edges, graph.weights is not None) == (nodes, edges, weighted)
    assert matrix.has_canonical_format and not matrix.diagonal().any()
    assert (matrix != matrix.T).nnz == 0 and matrix.data.all()
    assert len({tuple(edge) for edge in graph.edge_list()}) == edges


@pytest.mark.parametrize("name", GENERATORS)
def test_the_seed_decides_the_graph(name):
    first, again, other = (graph_of(name, 500, 2000, seed).edge_list() for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("name", GENERATORS)
def test_node_numbers_past_46340_do_not_overflow(name):
    ends = graph_of(name, 200_000, 20_000, 0).edge_list()
    assert len(ends) == 20_000 and ends.min() >= 0 and 19_000 < ends.max() < 200_000


def test_power_law_degrees_are_those_of_chung_and_lu():
    shares = np.diff(np.arange(1, 3002) ** (1 - 1 / 1.5))
    expected = 2 * 9000 * shares / shares.sum()
    theirs = [nx.expected_degree_graph(expected, seed, selfloops=False) for seed in SEEDS]
    ours = [network(generated("power_law", 3000, 9000, seed)) for seed in SEEDS]
    np.testing.assert_allclose(degree_quantiles(ours), degree_quantiles(theirs), rtol=0.2)


def test_rmat_degrees_are_those_of_the_recursion():
    def recursive(seed):
        rng, made = np.random.default_rng(seed), nx.empty_graph(1000)
        while (missing := 4000 - made.number_of_edges()) > 0:
            quadrants = rng.choice(4, (missing, 10), p=[0.57, 0.19, 0.19, 0.05])
            ends = np.array(np.divmod(quadrants, 2)) @ 2 ** np.arange(10)
            made.add_edges_from((u, v) for u, v in ends.T if u != v and max(u, v) < 1000)
        return made

    ours = [network(generated("rmat", 1000, 4000, seed)) for seed in SEEDS]
    theirs = [recursive(seed) for seed in SEEDS]
    np.testing.assert_allclose(degree_quantiles(ours), degree_quantiles(theirs), rtol=0.1)


@pytest.mark.parametrize("rewire", [0, 0.1, 1])
def test_small_world_clusters_and_reaches_as_watts_and_strogatz_do(rewire):
    def statistics(networks):
        reach = [np.mean(list(nx.shortest_path_length(own, 0).values())) for own in networks]
        return np.mean(list(map(nx.transitivity, networks))), np.mean(reach)

    ours = [network(generated("small_world", 600, 1800, seed, rewire=rewire)) for seed in SEEDS]
    theirs = [nx.watts_strogatz_graph(600, 6, rewire, seed) for seed in SEEDS]
    np.testing.assert_allclose(statistics(ours), statistics(theirs), rtol=0.1, atol=0.005)


def test_blocks_are_as_modular_as_a_planted_partition():
    dataset = generated("blocks", 1200, 6000, 0)
    assert np.bincount(dataset.labels).tolist() == [300] * 4
    theirs = nx.planted_partition_graph(4, 300, 4800 / (4 * comb(300, 2)), 1200 / (6 * 300**2), 0)
    ours = [set(np.flatnonzero(dataset.labels == k)) for k in range(4)]
    assert nx.community.modularity(network(dataset), ours) == pytest.approx(
        nx.community.modularity(theirs, theirs.graph["partition"]), abs=0.03
    )


def test_a_graph_too_dense_for_its_shape_says_so():
    assert "placed uniformly" in generated("rmat", 200, comb(200, 2) - 5, 0).notes[0]
    assert generated("rmat", 2000, 8000, 0).notes == []


def test_blocks_can_be_learnt_and_the_graph_helps():
    dataset = generated("blocks", 3000, 6000, 0)
    matrix, labels = dataset.graph.normalised(), dataset.labels

    def accuracy(x):
        weights = np.linalg.lstsq(x[:300], np.eye(4)[labels[:300]])[0]
        return np.mean((x[300:] @ weights).argmax(axis=1) == labels[300:])

    assert accuracy(matrix @ (matrix @ dataset.features)) > accuracy(dataset.features) + 0.2 > 0.5
