"""The least time for an epoch of `gcn`, `sage` or `gat` on dense features: arithmetic plus bytes.

The counts allow every saving that keeps the result exact, and the rates are this machine's best.
"""

import functools
from typing import NamedTuple

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from bench.bandwidth import HIDDEN, READS, best_seconds, gathering, streaming
from gcnbench.graphs.reach import expected_counts
from gcnbench.harness.case import Case
from gcnbench.models.layers import Widths

CACHED_ROWS, STREAMED_BYTES, PRODUCT = 2048, 2**28, (8192, 256)


class Work(NamedTuple):
    """Of one epoch, or as rates for one second."""

    flops: float  # of dense products
    gathered: float  # bytes of neighbours' rows, which blocking or locality may find in the cache
    streamed: float  # bytes to and from memory

    def seconds(self, rates: "Work") -> float:
        return sum(count / rate for count, rate in zip(self, rates, strict=True))


def epoch_work(case: Case, train_share: float, skips_zeros: bool = True) -> Work:
    """For a model with no skip or head, whose features are not dropped."""
    graph, model = case.graph, case.model
    nodes, entries, size = graph.nodes, 2 * graph.edges, 4 if case.precision == "float32" else 2
    layers = Widths(graph.features, model.hidden, graph.classes, model.layers).pairs()
    flops = gathered = 0.0
    # The share of a hidden layer that dropout keeps, and of which ReLU passes about half.
    nonzero = (1 - model.dropout) * (1 if model.name == "gat" else 0.5) if skips_zeros else 1
    pruned = 1 if model.options.get("norm") == "batch" else len(layers)  # layers, from the last
    near = expected_counts(nodes, graph.edges, train_share, pruned)[1:]
    shares = [*[1.0] * len(layers), *(count / nodes for count in near[::-1]), train_share]
    shares = shares[-len(layers) :]  # of the rows that each layer has to produce
    streamed = 2 * size * nodes * shares[0] * graph.features * graph.feature_density
    for depth, (inputs, outputs) in enumerate(layers):
        rows = shares[depth]
        # The features need no gradient, and are propagated once unless attention weighs them.
        products = 3 * nonzero if depth else (1 + nonzero) * graph.feature_density
        branches = 2 if model.name == "sage" else 1
        flops += products * branches * 2 * rows * nodes * inputs * outputs
        if depth or model.name == "gat":
            gathered += 2 * rows * entries * min(inputs, outputs) * size
            streamed += 2 * rows * entries * 4  # the neighbours' numbers
        if depth:  # the input and its gradient are each written and read, unless most only send
            streamed += 4 * nodes * inputs * size * (1 if shares[depth - 1] == 1 else rows)
    return Work(flops, gathered, streamed)


@functools.cache
def best_rates(threads: int) -> Work:
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    cached = gathering(CACHED_ROWS, HIDDEN, READS, threads)
    streamed = streaming(STREAMED_BYTES, threads)
    rows, width = PRODUCT
    left, right = np.ones(PRODUCT, np.float32), np.ones((width, width), np.float32)
    out = np.empty_like(left)
    with threadpool_limits(threads, "blas"):
        seconds = best_seconds(lambda: np.matmul(left, right, out=out))
    return Work(2 * rows * width**2 / seconds, cached, streamed)
