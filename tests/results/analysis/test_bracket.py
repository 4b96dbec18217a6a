"""The search for the largest graph that fits, on made-up memory."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gcnbench.results.analysis.bracket import Bracket


def search(share_of_limit, start=5000):
    bracket, nodes, probes = Bracket(lambda nodes: 3 * nodes, 5, 2**31 - 1), start, 0
    while nodes is not None:
        share, probes = share_of_limit(nodes), probes + 1
        bracket.fits(nodes, share) if share <= 1 else bracket.runs_out(nodes)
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


def test_the_search_ends_at_either_extreme():
    assert search(lambda nodes: 2)[:2] == (None, 5)
    assert search(lambda nodes: 0)[:2] == (2**31 - 1, None)
