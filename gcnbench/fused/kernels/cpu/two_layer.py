"""Two layers on identity features, without ever storing the hidden layer.

With B = A + I, s the degree scale, `first` = s * W0 and `second` = W1.T, the hidden layer is
s * relu(B @ first). Backwards, node j needs only

    T_j = sum over i of B_ji * outer(r_i, signs_i)        (classes x hidden)

where r is the gradient that reaches node i's output and signs_i is its ReLU mask. Then
dW0_j = s_j * column_sums(T_j * second) and dW1.T = sum over j of T_j * first_j. So a neighbour
costs one small record, [r_i, signs_i as bits], instead of a row of the hidden layer.

A softmax's gradient sums to 0 over the classes, and so do r and T. Only the `free` classes, all
but the last, are therefore recorded and summed.
"""

from typing import Any

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.adam import Adam, adam_rates, adam_update
from gcnbench.fused.kernels.cpu.compiling import inlined, kernel
from gcnbench.fused.kernels.cpu.layout import RUN
from gcnbench.fused.kernels.cpu.matrix import (
    column_sums,
    load_column,
    load_matrix,
    row_sums,
    store_signs,
    where_signs,
    zeros,
)
from gcnbench.fused.kernels.cpu.sparse import Sparse, gather, load_streaming, row_sum, weighted
from gcnbench.fused.kernels.cpu.vector import at, load, maximum, store


@inlined
def _project_part(
    start: int, stop: int, matrix: Sparse, scale: Any, first: Any, second: Any, out: Any,
    records: Any, hidden: int, classes: int, free: int, record: int,
) -> None:  # fmt: skip
    weights = load_matrix(second, 0, classes, hidden)
    for i in range(start, stop):
        row = gather(matrix, i, first, hidden, 0, hidden)
        store_signs(records, i * record + free, row)
        scores = row_sums(maximum(row, 0) * weights)
        store(out, i * classes, scores * (at(scale, i) * at(scale, i)))


@kernel
def project(
    bounds: Any, matrix: Sparse, scale: Any, first: Any, second: Any, out: Any, records: Any,
    hidden: int, classes: int, free: int, record: int,
) -> None:  # fmt: skip
    """out = s^2 * relu(B @ first) @ W1, and the ReLU's signs go into the records."""
    for p in prange(len(bounds) - 1):
        _project_part(
            bounds[p], bounds[p + 1], matrix, scale, first, second, out, records, hidden, classes,
            free, record,
        )  # fmt: skip


@inlined
def _record_part(
    start: int, stop: int, matrix: Sparse, scale: Any, gradient: Any, records: Any, classes: int,
    free: int, record: int,
) -> None:  # fmt: skip
    for i in range(start, stop):
        row = gather(matrix, i, gradient, classes, 0, free)
        store(records, i * record, row * (at(scale, i) * at(scale, i)))


@kernel
def record_gradients(
    bounds: Any, matrix: Sparse, scale: Any, gradient: Any, records: Any, classes: int, free: int,
    record: int,
) -> None:  # fmt: skip
    """r = s^2 * (B @ gradient) goes into the records."""
    for p in prange(len(bounds) - 1):
        _record_part(
            bounds[p], bounds[p + 1], matrix, scale, gradient, records, classes, free, record
        )


@inlined
def _outer(records: Any, offset: int, values: Any, entry: int, hidden: int, free: int) -> Any:
    r = weighted(values, entry, load_column(records, offset, 1, None, free, hidden))
    return where_signs(records, offset + free, r)


_add_outers = row_sum(_outer)


@inlined
def _update_part(
    start: int, stop: int, matrix: Sparse, scale: Any, first: Any, second: Any, records: Any,
    adam: Adam, partial: Any, hidden: int, classes: int, free: int, record: int,
) -> None:  # fmt: skip
    rates, decay = adam_rates(adam), np.float32(adam.weight_decay)
    last, zero = (classes - 1) * hidden, zeros(free, hidden)
    weights = load_matrix(second, 0, free, hidden) - load(second, last, hidden)
    store(partial, 0, zero)
    for first_row in range(start, stop, RUN):
        second_gradient = zero  # summed a tile at a time, to keep float32 accurate
        for j in range(first_row, min(first_row + RUN, stop)):
            t = _outer(records, j * record, None, 0, hidden, free)
            t = _add_outers(t, matrix, j, records, record, 0, record, hidden, free)
            cell, s = j * hidden, at(scale, j)
            row = load_streaming(first, cell, hidden)
            second_gradient += t * row
            gradient = column_sums(t * weights) * s + row * (decay / s)
            mean = load_streaming(adam.mean, cell, hidden)
            square = load_streaming(adam.square, cell, hidden)
            change, mean, square = adam_update(gradient, mean, square, rates)
            store(first, cell, row - change * s)
            store(adam.mean, cell, mean)
            store(adam.square, cell, square)
        store(partial, 0, load_matrix(partial, 0, free, hidden) + second_gradient)
    store(partial, last, 0 - column_sums(load_matrix(partial, 0, free, hidden)))


@kernel
def update_first(
    bounds: Any, matrix: Sparse, scale: Any, first: Any, second: Any, records: Any, adam: Adam,
    partials: Any, hidden: int, classes: int, free: int, record: int,
) -> None:  # fmt: skip
    """Adam on `first`; the rows of `partials` sum to the gradient of `second`."""
    for p in prange(len(bounds) - 1):
        _update_part(
            bounds[p], bounds[p + 1], matrix, scale, first, second, records, adam, partials[p],
            hidden, classes, free, record,
        )  # fmt: skip
