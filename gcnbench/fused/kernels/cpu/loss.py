"""The last propagation, softmax, cross-entropy and its gradient, in one pass."""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.compiling import inlined, kernel
from gcnbench.fused.kernels.cpu.layout import RUN
from gcnbench.fused.kernels.cpu.matrix import row_sums
from gcnbench.fused.kernels.cpu.sparse import Sparse, gather_tile
from gcnbench.fused.kernels.cpu.vector import at, equal, load, maximum, splat, store
from gcnbench.fused.kernels.cpu.vector_math import exp, log

NODES = 16  # the softmax runs across this many nodes at once, so few classes waste no lanes


class Targets(NamedTuple):
    """Per node, with NODES more entries so that the last vector can be read whole."""

    labels: Any  # float32; -1 outside the training set
    scale: Any  # logits = scale * (matrix @ x)
    node_weight: float  # 1 / training nodes


@inlined
def softmax_loss(
    table: Any, offset: int, labels: Any, scale: Any, node_weight: float, classes: int
) -> Any:
    """Turn a column block of the classes x RUN `table` into gradients; return its losses."""
    top = load(table, offset, NODES)
    for c in range(1, classes):
        top = maximum(top, load(table, c * RUN + offset, NODES))
    total, labelled = splat(0, NODES), splat(0, NODES)
    for c in range(classes):
        shifted = (load(table, c * RUN + offset, NODES) - top) * scale
        labelled += shifted * equal(labels, c)
        power = exp(shifted)
        total += power
        store(table, c * RUN + offset, power)
    training = 1 - equal(labels, -1)
    factor, inverse = training * scale * node_weight, 1 / total
    for c in range(classes):
        probability = load(table, c * RUN + offset, NODES) * inverse
        store(table, c * RUN + offset, (probability - equal(labels, c)) * factor)
    return (log(total) - labelled) * training


@inlined
def _loss_part(
    start: int, stop: int, matrix: Sparse, x: Any, targets: Targets, out: Any, scratch: Any,
    classes: int, lanes: int,
) -> float:  # fmt: skip
    rows, table = scratch[0], scratch[1]
    loss = 0.0
    for first in range(start, stop, RUN):
        count = min(RUN, stop - first)
        gather_tile(matrix, first, count, x, rows, lanes)
        for r in range(count):
            for c in range(classes):
                store(table, c * RUN + r, load(rows, r * classes + c, 1))
        for offset in range(0, count, NODES):
            labels = load(targets.labels, first + offset, NODES)
            scale = load(targets.scale, first + offset, NODES)
            losses = softmax_loss(table, offset, labels, scale, targets.node_weight, classes)
            store(rows, offset, losses)
        for r in range(count):
            for c in range(classes):
                store(out, (first + r) * classes + c, load(table, c * RUN + r, 1))
        for r in range(count, -(-count // NODES) * NODES):  # these lanes are another part's
            rows[r] = 0
        losses = splat(0, NODES)
        for offset in range(0, count, NODES):
            losses += load(rows, offset, NODES)
        store(rows, 0, row_sums(losses))
        loss += at(rows, 0)
    return loss


@kernel
def loss_of_product(
    bounds: Any, matrix: Sparse, x: Any, targets: Targets, out: Any, scratch: Any, mean: Any,
    classes: int, lanes: int,
) -> None:  # fmt: skip
    """`mean[0]` gets the loss, and `out` its gradient in matrix @ x.

    `scratch` is threads x 2 x (RUN * classes).
    """
    losses = np.empty(len(bounds) - 1)
    for p in prange(len(losses)):
        start, stop = bounds[p], bounds[p + 1]
        losses[p] = _loss_part(start, stop, matrix, x, targets, out, scratch[p], classes, lanes)
    total = 0.0
    for loss in losses:
        total += loss
    mean[0] = total * targets.node_weight
