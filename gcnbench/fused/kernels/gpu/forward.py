"""Two layers on identity features, up to the gradient that reaches each node's output.

The formulas are those of `kernels.cpu.two_layer`: B = A + I, s is the degree scale, `first` is
s * W0 and `second` is W1.T. The hidden layer is never stored. A node's record holds r, the gradient
at its output, as the bits of CLASSES floats, and then the signs of its ReLU, 32 to a word.

Nodes are numbered longest row first. The first `hubs` of them find their sums ready in `totals`.
"""

import triton
import triton.language as tl

from gcnbench.fused.kernels.gpu.sparse import gather, span
from gcnbench.fused.kernels.gpu.tiles import tile

graph_kernel = triton.jit(do_not_specialize=["nodes", "hubs"])  # compiled once for every graph


@triton.jit
def _neighbourhood(
    rows: tl.tensor, nodes: tl.tensor, hubs: tl.tensor, indptr: tl.tensor, columns: tl.tensor,
    values: tl.tensor, totals: tl.tensor, x: tl.tensor, lanes: tl.tensor, WIDTH: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """Those rows of B @ x."""
    cells, inside = rows * WIDTH + lanes, lanes < WIDTH
    start, count = span(indptr, indptr + 1, rows, (rows >= hubs) & (rows < nodes))
    own = tl.load(x + cells, (rows < nodes) & inside, 0.0)
    own += tl.load(totals + cells, (rows < hubs) & inside, 0.0)
    return own + gather(start, count, columns, values, x, lanes, WIDTH)


@graph_kernel
def project(
    nodes: tl.tensor, hubs: tl.tensor, indptr: tl.tensor, columns: tl.tensor, values: tl.tensor,
    scale: tl.tensor, totals: tl.tensor, first: tl.tensor, second: tl.tensor, scores: tl.tensor,
    records: tl.tensor, HIDDEN: tl.constexpr, CLASSES: tl.constexpr, RECORD: tl.constexpr,
    LANES: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """scores = s^2 * relu(B @ first) @ W1, and the ReLU's signs go into the records."""
    rows, lanes = tile(tl.program_id(0), ROWS), tl.arange(0, LANES)[None, :]
    real = rows < nodes
    s = tl.load(scale + rows, real, 0.0)
    hidden = _neighbourhood(
        rows, nodes, hubs, indptr, columns, values, totals, first, lanes, HIDDEN
    )
    active = tl.maximum(hidden, 0.0, tl.PropagateNan.ALL)
    for label in tl.static_range(CLASSES):
        weights = tl.load(second + label * HIDDEN + lanes, lanes < HIDDEN, 0.0)
        score = tl.sum(active * weights, 1)[:, None]
        tl.store(scores + rows * CLASSES + label, score * s * s, real)
    bits = (hidden > 0).to(tl.int32) << (lanes % 32)
    for word in tl.static_range((HIDDEN + 31) // 32):
        signs = tl.sum(tl.where(lanes // 32 == word, bits, 0), 1)[:, None]
        tl.store(records + rows * RECORD + CLASSES + word, signs, real)


@graph_kernel
def cross_entropy(
    nodes: tl.tensor, hubs: tl.tensor, indptr: tl.tensor, columns: tl.tensor, values: tl.tensor,
    scale: tl.tensor, totals: tl.tensor, scores: tl.tensor, labels: tl.tensor,
    node_weight: tl.tensor, gradient: tl.tensor, losses: tl.tensor, CLASSES: tl.constexpr,
    LANES: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """With logits = s * (B @ scores): each tile's part of the loss, and s * dloss/dlogits.

    A node that is not trained on has the label -1; the others have `node_weight` in the mean.
    """
    rows, lanes = tile(tl.program_id(0), ROWS), tl.arange(0, LANES)[None, :]
    real = rows < nodes
    s, label = tl.load(scale + rows, real, 0.0), tl.load(labels + rows, real, -1).to(tl.int32)
    logits = s * _neighbourhood(
        rows, nodes, hubs, indptr, columns, values, totals, scores, lanes, CLASSES
    )
    logits = tl.where(lanes < CLASSES, logits, float("-inf"))
    logits -= tl.max(logits, 1)[:, None]
    powers = tl.exp(logits)
    norm = tl.sum(powers, 1)[:, None]
    chosen = lanes == label
    loss = tl.sum(tl.where(chosen, tl.log(norm) - logits, 0.0))
    tl.store(losses + tl.program_id(0), loss * node_weight)
    slope = tl.where(label >= 0, (powers / norm - chosen.to(tl.float32)) * (node_weight * s), 0.0)
    tl.store(gradient + rows * CLASSES + lanes, slope, real & (lanes < CLASSES))


@graph_kernel
def record(
    nodes: tl.tensor, hubs: tl.tensor, indptr: tl.tensor, columns: tl.tensor, values: tl.tensor,
    scale: tl.tensor, totals: tl.tensor, x: tl.tensor, records: tl.tensor, CLASSES: tl.constexpr,
    RECORD: tl.constexpr, LANES: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """r = s^2 * (B @ x) goes into the records."""
    rows, lanes = tile(tl.program_id(0), ROWS), tl.arange(0, LANES)[None, :]
    real = rows < nodes
    s = tl.load(scale + rows, real, 0.0)
    r = _neighbourhood(rows, nodes, hubs, indptr, columns, values, totals, x, lanes, CLASSES)
    bits = (r * s * s).to(tl.int32, bitcast=True)
    tl.store(records + rows * RECORD + lanes, bits, real & (lanes < CLASSES))
