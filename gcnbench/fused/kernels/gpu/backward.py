"""Both gradients from the records that `forward` leaves, and Adam on the first layer.

    T_j = sum over i of B_ji * outer(r_i, signs_i)
    dW0_j = s_j * column_sums(T_j * second),   dW1.T = sum over j of T_j * first_j

Tiles here are rows x classes x hidden units, so that a thread keeps all classes of its units.
"""

import triton
import triton.language as tl

from gcnbench.fused.kernels.gpu.adam import adam_change, adam_rates
from gcnbench.fused.kernels.gpu.forward import graph_kernel
from gcnbench.fused.kernels.gpu.sparse import AHEAD, entry, span
from gcnbench.fused.kernels.gpu.tiles import tile


@triton.jit
def _outer(
    record: tl.tensor, present: tl.tensor, labels: tl.tensor, units: tl.tensor,
    HIDDEN: tl.constexpr, CLASSES: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """outer(r, signs) of each record, or zero where there is none."""
    r = tl.load(record + labels, present & (labels < CLASSES), 0).to(tl.float32, bitcast=True)
    signs = tl.load(record + CLASSES, present, 0)
    for word in tl.static_range(1, (HIDDEN + 31) // 32):
        signs = tl.where(units // 32 == word, tl.load(record + CLASSES + word, present, 0), signs)
    return tl.where((signs >> (units % 32)) & 1 != 0, r, 0.0)


@triton.jit
def _add_outers(
    total: tl.tensor, start: tl.tensor, count: tl.tensor, columns: tl.tensor, values: tl.tensor,
    records: tl.tensor, labels: tl.tensor, units: tl.tensor, HIDDEN: tl.constexpr,
    CLASSES: tl.constexpr, RECORD: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    longest = tl.max(count)
    done = 0
    while done < longest:
        for ahead in tl.static_range(AHEAD):
            present, column, value = entry(columns, values, start, count, done + ahead)
            record = records + column * RECORD
            total += value * _outer(record, present, labels, units, HIDDEN, CLASSES)
        done += AHEAD
    return total


@triton.jit
def _load(
    matrices: tl.tensor, wanted: tl.tensor, labels: tl.tensor, units: tl.tensor,
    HIDDEN: tl.constexpr, CLASSES: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """A class at a time: given one load, Triton would deal the classes to different threads."""
    result = tl.zeros((wanted.shape[0], labels.shape[1], units.shape[2]), tl.float32)
    for label in tl.static_range(CLASSES):
        row = tl.load(matrices + label * HIDDEN + units, wanted & (units < HIDDEN), 0.0)
        result = tl.where(labels == label, row, result)
    return result


@triton.jit
def _store(
    matrices: tl.tensor, values: tl.tensor, wanted: tl.tensor, labels: tl.tensor, units: tl.tensor,
    HIDDEN: tl.constexpr, CLASSES: tl.constexpr,
) -> None:  # fmt: skip
    for label in tl.static_range(CLASSES):
        row = tl.sum(tl.where(labels == label, values, 0.0), 1)[:, None, :]
        tl.store(matrices + label * HIDDEN + units, row, wanted & (units < HIDDEN))


@triton.jit(do_not_specialize=["end"])
def sum_outers(
    end: tl.tensor, starts: tl.tensor, stops: tl.tensor, columns: tl.tensor, values: tl.tensor,
    records: tl.tensor, out: tl.tensor, HIDDEN: tl.constexpr, CLASSES: tl.constexpr,
    RECORD: tl.constexpr, LABELS: tl.constexpr, LANES: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """What each piece of a hub adds to its T."""
    rows = tile(tl.program_id(0), ROWS)[:, :, None]
    labels, units = tl.arange(0, LABELS)[None, :, None], tl.arange(0, LANES)[None, None, :]
    start, count = span(starts, stops, rows, rows < end)
    t = tl.zeros((ROWS, LABELS, LANES), tl.float32)
    t = _add_outers(
        t, start, count, columns, values, records, labels, units, HIDDEN, CLASSES, RECORD
    )
    _store(out + rows * (CLASSES * HIDDEN), t, rows < end, labels, units, HIDDEN, CLASSES)


@graph_kernel
def update_first(
    nodes: tl.tensor, hubs: tl.tensor, indptr: tl.tensor, columns: tl.tensor, values: tl.tensor,
    scale: tl.tensor, totals: tl.tensor, records: tl.tensor, second: tl.tensor, partials: tl.tensor,
    first: tl.tensor, means: tl.tensor, squares: tl.tensor, clock: tl.tensor, decay: tl.tensor,
    HIDDEN: tl.constexpr, CLASSES: tl.constexpr, RECORD: tl.constexpr, LABELS: tl.constexpr,
    LANES: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Adam on `first`. Programs take tiles in turn, and their `partials` sum to dW1.T.

    A row of `first` is read only by the thread that updates it: neighbours read its record.
    """
    labels, units = tl.arange(0, LABELS)[None, :, None], tl.arange(0, LANES)[None, None, :]
    always = tl.full((1, 1, 1), 1, tl.int1)
    weights = _load(second, always, labels, units, HIDDEN, CLASSES)
    mean_rate, square_rate, step, epsilon = adam_rates(clock)
    partial = tl.zeros((ROWS, LABELS, LANES), tl.float32)
    number = tl.program_id(0).to(tl.int64)
    while number * ROWS < nodes:
        rows = tile(number, ROWS)[:, :, None]
        real = rows < nodes
        start, count = span(indptr, indptr + 1, rows, (rows >= hubs) & real)
        # Asked for first, so that they arrive while the records are gathered.
        own, owned = rows * HIDDEN + units, real & (units < HIDDEN)
        row, s = tl.load(first + own, owned, 0.0), tl.load(scale + rows, real, 1.0)
        mean, square = tl.load(means + own, owned, 0.0), tl.load(squares + own, owned, 0.0)

        t = _load(totals + rows * (CLASSES * HIDDEN), rows < hubs, labels, units, HIDDEN, CLASSES)
        t += _outer(records + rows * RECORD, real, labels, units, HIDDEN, CLASSES)
        t = _add_outers(
            t, start, count, columns, values, records, labels, units, HIDDEN, CLASSES, RECORD
        )
        partial += t * row
        gradient = tl.sum(t * weights, 1)[:, None, :] * s + row * (decay / s)
        change, mean, square = adam_change(
            gradient, mean, square, mean_rate, square_rate, step, epsilon
        )
        tl.store(first + own, row - change * s, owned)
        tl.store(means + own, mean, owned)
        tl.store(squares + own, square, owned)
        number += tl.num_programs(0)
    place = tl.program_id(0) * (CLASSES * HIDDEN)
    _store(partials + place, tl.sum(partial, 0)[None, :, :], always, labels, units, HIDDEN, CLASSES)
