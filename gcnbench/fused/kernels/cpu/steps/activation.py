"""A norm's scale and shift, the activation and dropout, as one step in each direction."""

from typing import Any, NamedTuple

from gcnbench.fused.kernels.cpu.compiling import Static, inlined
from gcnbench.fused.kernels.cpu.matrix import store_signs, where_signs
from gcnbench.fused.kernels.cpu.sparse import STREAM_DISTANCE
from gcnbench.fused.kernels.cpu.steps.dropout import Dropout, kept, row_key
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import load, maximum, prefetch, splat, store, where_positive
from gcnbench.fused.kernels.cpu.vector_math import exp, expm1
from gcnbench.fused.kernels.cpu.vector_type import PIECE

NONE, RELU, ELU, TANH = range(4)
ACTIVATIONS = dict(zip(("none", "relu", "elu", "tanh"), map(Static, range(4)), strict=True))


class Affine(NamedTuple):
    """(z - centre) * gain + shift, with a value for each column."""

    centre: Any
    gain: Any
    shift: Any


@inlined
def affine_piece(z: Rows, offset: int, c: int, affine: Affine | None) -> Any:
    if affine is None:
        return load(z.data, offset + c, PIECE)
    centred = load(z.data, offset + c, PIECE) - load(affine.centre, c, PIECE)
    return centred * load(affine.gain, c, PIECE) + load(affine.shift, c, PIECE)


@inlined
def _value(y: Any, activation: int) -> Any:
    if activation == RELU:
        return maximum(y, 0)
    if activation == ELU:
        return where_positive(y, y, expm1(where_positive(y, 0, y)))
    if activation == TANH:
        e = expm1(where_positive(y, -2, 2) * y)
        return where_positive(y, -1, 1) * e / (e + 2)
    return y


@inlined
def _slope(y: Any, activation: int) -> Any:
    if activation == RELU:
        return where_positive(y, 1, 0)
    if activation == ELU:
        return exp(where_positive(y, 0, y))
    if activation == TANH:
        t = _value(y, activation)
        return 1 - t * t
    return splat(1, PIECE)


def activate(
    tile: Tile, z: Rows, affine: Affine | None, activation: int, dropout: Dropout, out: Rows
) -> None:
    """out = dropout(activation(affine(z)))"""
    for r in range(tile.size):
        source, target = start(z, tile, r), start(out, tile, r)
        key = row_key(dropout, tile.first + r)
        for c in range(0, z.width, PIECE):
            prefetch(z.data, source + c + STREAM_DISTANCE, 1)
            h = _value(affine_piece(z, source, c, affine), activation)
            if dropout.threshold:
                h *= kept(dropout, key, c, PIECE)
            store(out.data, target + c, h)


def activate_backward(
    tile: Tile, z: Rows, affine: Affine | None, activation: int, dropout: Dropout, gradient: Rows
) -> None:
    """The gradient of `activate`'s output becomes that of affine(z)."""
    for r in range(tile.size):
        source, target = start(z, tile, r), start(gradient, tile, r)
        key = row_key(dropout, tile.first + r)
        for c in range(0, z.width, PIECE):
            slope = _slope(affine_piece(z, source, c, affine), activation)
            if dropout.threshold:
                slope *= kept(dropout, key, c, PIECE)
            store(gradient.data, target + c, load(gradient.data, target + c, PIECE) * slope)


def keep_signs(tile: Tile, h: Rows, signs: Rows) -> None:
    """A bit for each value that is positive, in a word of 16 bits for each piece."""
    for r in range(tile.size):
        source, target = start(h, tile, r), start(signs, tile, r)
        for word in range(signs.width):
            store_signs(signs.data, target + word, load(h.data, source + word * PIECE, PIECE))


def gate_by_signs(tile: Tile, signs: Rows, gain: float, gradient: Rows) -> None:
    """`activate_backward` for ReLU and dropout, from the signs of their output."""
    for r in range(tile.size):
        source, target = start(signs, tile, r), start(gradient, tile, r)
        for word in range(signs.width):
            arriving = load(gradient.data, target + word * PIECE, PIECE) * gain
            passed = where_signs(signs.data, source + word, arriving)
            store(gradient.data, target + word * PIECE, passed)
