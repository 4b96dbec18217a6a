"""Graph attention with nothing stored for an edge: each pass works out an edge's weight again.

Node i attends to its neighbours and itself. With e_ij = leaky_relu(receiving_i + sending_j),

    a_ij = exp(e_ij - top_i) / total_i,    out_i = Σ_j dropout(a_ij) z_j.

A node's record holds receiving, top, 1 / total and, going backwards, g_i · out_i, for each head.
"""

from typing import Any, NamedTuple

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import inlined
from gcnbench.fused.kernels.cpu.matrix import as_column, load_matrix, row_sums, zeros
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.kernels.cpu.steps.dropout import Dropout, edge_key, kept, row_key
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import (
    at,
    load,
    maximum,
    prefetch,
    splat,
    store,
    where_positive,
)
from gcnbench.fused.kernels.cpu.vector_math import exp
from gcnbench.fused.kernels.cpu.vector_type import PIECE

NEGATIVE_SLOPE = 0.2
RECEIVING, TOP, INVERSE, DOT, FIELDS = range(5)
AHEAD = 8  # entries between fetching a row and using it


class Scores(NamedTuple):
    sending: np.ndarray  # nodes x heads
    records: np.ndarray  # nodes x FIELDS x heads


class Heads(NamedTuple):
    """All are `Static`."""

    number: int
    width: int
    columns: int  # number * width
    record: int  # number * FIELDS


@inlined
def _field(scores: Scores, node: int, field: int, heads: Heads) -> Any:
    return load(scores.records, node * heads.record + field * heads.number, heads.number)


@inlined
def _set_field(scores: Scores, node: int, field: int, value: Any, heads: Heads) -> None:
    store(scores.records, node * heads.record + field * heads.number, value)


@inlined
def _sending(scores: Scores, node: int, heads: Heads) -> Any:
    return load(scores.sending, node * heads.number, heads.number)


@inlined
def _row(x: Rows, offset: int, heads: Heads) -> Any:
    return load_matrix(x.data, offset, heads.number, heads.width)


@inlined
def _put(out: Rows, offset: int, row: Any) -> None:
    store(out.data, offset + out.width - PIECE, splat(0, PIECE))  # the padding
    store(out.data, offset, row)


@inlined
def _neighbour(
    matrix: Sparse, node: int, entry: int, x: Rows, columns: int, table: Any, record: int
) -> Any:
    """The node itself stands one before its first entry. A later neighbour is fetched meanwhile."""
    if entry < at(matrix.indptr, node):
        return node
    if entry + AHEAD < len(matrix.indices):
        later = at(matrix.indices, entry + AHEAD)
        prefetch(x.data, later * x.stride, columns)
        prefetch(table, later * record, record)
    return np.int64(at(matrix.indices, entry))


@inlined
def _slope(score: Any) -> Any:
    return where_positive(score, 1, NEGATIVE_SLOPE)


@inlined
def _weight(score: Any, top: Any) -> Any:
    # Not a product with the slope: fused with the difference, that could come out above 0.
    return exp(maximum(score, score * NEGATIVE_SLOPE) - top)


def score(
    tile: Tile, z: Rows, sending: Any, receiving: Any, bias: Any, scores: Scores, heads: Heads
) -> None:
    for r in range(tile.size):
        node, row = tile.first + r, _row(z, start(z, tile, r), heads)
        sent = row_sums(row * load_matrix(sending, 0, heads.number, heads.width))
        if len(bias):
            sent += load(bias, 0, heads.number)
        store(scores.sending, node * heads.number, sent)
        received = row_sums(row * load_matrix(receiving, 0, heads.number, heads.width))
        _set_field(scores, node, RECEIVING, received, heads)


def attend(
    tile: Tile, matrix: Sparse, z: Rows, scores: Scores, dropout: Dropout, out: Rows, heads: Heads
) -> None:
    for r in range(tile.size):
        i = tile.first + r
        first, last = at(matrix.indptr, i), at(matrix.indptr, i + 1)
        receiving, top = _field(scores, i, RECEIVING, heads), _sending(scores, i, heads)
        for entry in range(first, last):
            top = maximum(top, _sending(scores, at(matrix.indices, entry), heads))
        for entry in range(last, min(last + 2 * AHEAD, len(matrix.indices))):
            prefetch(scores.sending, at(matrix.indices, entry) * heads.number, heads.number)
        top += receiving
        top = maximum(top, top * NEGATIVE_SLOPE)  # leaky_relu keeps the order
        total, row, key = (
            splat(0, heads.number),
            zeros(heads.number, heads.width),
            row_key(dropout, i),
        )
        for entry in range(first - 1, last):
            j = _neighbour(matrix, i, entry, z, heads.columns, scores.sending, heads.number)
            weight = _weight(_sending(scores, j, heads) + receiving, top)
            total += weight
            weight *= kept(dropout, edge_key(key, j), 0, heads.number)
            row += as_column(weight, heads.width) * _row(z, j * z.stride, heads)
        _put(out, start(out, tile, r), row * as_column(1 / total, heads.width))
        _set_field(scores, i, TOP, top, heads)
        _set_field(scores, i, INVERSE, 1 / total, heads)


def receivers_backward(
    tile: Tile, matrix: Sparse, z: Rows, g: Rows, scores: Scores, dropout: Dropout,
    to_receiving: Rows, heads: Heads,
) -> None:  # fmt: skip
    """From g, the gradient of `attend`'s output: g_i · out_i, and the gradient of receiving."""
    for r in range(tile.size):
        i = tile.first + r
        receiving, top = _field(scores, i, RECEIVING, heads), _field(scores, i, TOP, heads)
        inverse, key = _field(scores, i, INVERSE, heads), row_key(dropout, i)
        arriving = _row(g, start(g, tile, r), heads)
        dot = sloped_dot = sloped = splat(0, heads.number)
        for entry in range(at(matrix.indptr, i) - 1, at(matrix.indptr, i + 1)):
            j = _neighbour(matrix, i, entry, z, heads.columns, scores.sending, heads.number)
            both = _sending(scores, j, heads) + receiving
            weight = _weight(both, top) * inverse
            term = row_sums(arriving * _row(z, j * z.stride, heads))
            term *= weight * kept(dropout, edge_key(key, j), 0, heads.number)
            dot += term
            sloped_dot += term * _slope(both)
            sloped += weight * _slope(both)
        _set_field(scores, i, DOT, dot, heads)
        store(to_receiving.data, start(to_receiving, tile, r), sloped_dot - sloped * dot)


def senders_backward(
    tile: Tile, transposed: Sparse, loop: int, z: Rows, g: Rows, scores: Scores, dropout: Dropout,
    to_sending: Rows, to_z: Rows, heads: Heads,
) -> None:  # fmt: skip
    """The gradients of sending, and of z as a message. `loop` is 0 for nodes without a g."""
    for r in range(tile.size):
        j = tile.first + r
        sending, total = _sending(scores, j, heads), splat(0, heads.number)
        row = zeros(heads.number, heads.width)
        for entry in range(at(transposed.indptr, j) - loop, at(transposed.indptr, j + 1)):
            i = _neighbour(transposed, j, entry, g, heads.columns, scores.records, heads.record)
            both = sending + _field(scores, i, RECEIVING, heads)
            weight = _weight(both, _field(scores, i, TOP, heads)) * _field(
                scores, i, INVERSE, heads
            )
            gain = kept(dropout, edge_key(row_key(dropout, i), j), 0, heads.number)
            arriving = _row(g, i * g.stride, heads)
            row += as_column(weight * gain, heads.width) * arriving
            to_weight = row_sums(arriving * _row(z, j * z.stride, heads)) * gain
            total += (to_weight - _field(scores, i, DOT, heads)) * weight * _slope(both)
        _put(to_z, start(to_z, tile, r), row)
        store(to_sending.data, start(to_sending, tile, r), total)


def score_backward(
    tile: Tile, z: Rows, vector: Any, to_score: Rows, to_z: Rows, to_vector: Rows, to_bias: Rows,
    heads: Heads,
) -> None:  # fmt: skip
    """For score = z · vector + bias, add to the gradients of all three. `to_bias` may be empty."""
    total, plain = zeros(heads.number, heads.width), splat(0, heads.number)
    for r in range(tile.size):
        arriving = load(to_score.data, start(to_score, tile, r), heads.number)
        spread, target = as_column(arriving, heads.width), start(to_z, tile, r)
        weights = load_matrix(vector, 0, heads.number, heads.width)
        store(to_z.data, target, _row(to_z, target, heads) + spread * weights)
        total += spread * _row(z, start(z, tile, r), heads)
        plain += arriving
    target = start(to_vector, tile, 0)
    store(to_vector.data, target, _row(to_vector, target, heads) + total)
    if to_bias.width:
        target = start(to_bias, tile, 0)
        store(to_bias.data, target, load(to_bias.data, target, heads.number) + plain)


def attention_mask(tile: Tile, matrix: Sparse, dropout: Dropout, out: Any, heads: Heads) -> None:
    """The gain of each entry and head. `matrix` holds its self-loops."""
    for i in range(tile.first, tile.first + tile.size):
        for entry in range(at(matrix.indptr, i), at(matrix.indptr, i + 1)):
            key = edge_key(row_key(dropout, i), at(matrix.indices, entry))
            store(out, entry * heads.number, kept(dropout, key, 0, heads.number))
