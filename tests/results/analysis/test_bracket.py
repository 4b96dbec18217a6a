"""The search for the largest graph that fits, on made-up memory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcnbench.results.analysis.bracket import Bracket
from gcnbench.results.analysis.points import Point
from tests.helpers import made_up

LIMIT = 2**50


def search(share_of_limit, edges=lambda nodes: 2 * nodes):
    bracket, nodes, probes = Bracket(edges, 5, 2**31 - 1), 5000, 0
    while nodes is not None:
        share, probes = share_of_limit(nodes), probes + 1
        if share <= 1:
            probe = made_up(nodes, edges(nodes), peak=share * LIMIT, limit_bytes=LIMIT)
            bracket.fits(Point([probe], {}))
        else:
            bracket.runs_out(nodes)
        nodes = bracket.next_probe()
    return bracket.largest_ok, bracket.smallest_oom, probes


@given(st.integers(10, 10**8), st.floats(0, 0.05))
def test_linear_memory_is_bracketed_in_eight_probes(capacity, fixed):
    low, high, probes = search(lambda nodes: fixed + (1 - fixed) * nodes / (capacity + 0.5))
    assert low <= capacity < high <= max(1.05 * low, low + 1) and probes <= 8


@given(st.integers(10, 10**7), st.floats(0.2, 3), st.integers(0, 99))
def test_bent_and_noisy_memory_is_bracketed_too(capacity, power, seed):
    rng = np.random.default_rng(seed)
    low, high, probes = search(lambda nodes: (nodes / capacity) ** power * rng.uniform(0.9, 1.1))
    assert low < high <= max(1.05 * low, low + 1) and probes <= 20


@pytest.mark.parametrize("edges", [lambda _: 0, lambda _: 10**4, lambda nodes: nodes**2 // 10**4])
def test_edges_need_not_grow_like_the_nodes(edges):
    low, high, probes = search(lambda nodes: (400 * nodes + 8 * edges(nodes)) / 2**32, edges)
    assert low < high <= 1.05 * low and probes <= 8


def test_the_search_ends_at_either_extreme():
    assert search(lambda nodes: 2)[:2] == (None, 5)
    assert search(lambda nodes: 0)[:2] == (2**31 - 1, None)
