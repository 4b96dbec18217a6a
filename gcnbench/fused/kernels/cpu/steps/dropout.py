"""Dropout masks as hashes of a cell's place, so that none is stored and any can be made again."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gcnbench.fused.kernels.cpu.compiling import inlined
from gcnbench.fused.kernels.cpu.sparse import Sparse, load_streaming
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import at, first_lane, load, store
from gcnbench.fused.kernels.cpu.vector_type import INT32, PIECE, Vector, broadcast, shuffle

GOLDEN32 = np.uint32(0x9E3779B9)


class Dropout(NamedTuple):
    keys: np.ndarray  # two uint32, drawn anew for each epoch
    threshold: int  # a value is kept when its 32-bit hash reaches this
    gain: float  # 1 / (1 - rate)


NO_DROPOUT = Dropout(np.zeros(2, np.uint32), 0, 1.0)


def dropout_of(rate: float, keys: Any) -> Dropout:
    return Dropout(keys, max(int(rate * 2**32), 1), 1 / (1 - rate))


@inlined
def mix32(x: Any) -> Any:
    """MurmurHash3's finaliser. The casts keep it in 32-bit lanes."""
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))


@inlined
def row_key(dropout: Dropout, row: int) -> Any:
    return mix32(np.uint32(mix32(np.uint32(row + at(dropout.keys, 0))) ^ at(dropout.keys, 1)))


@inlined
def edge_key(receiver_key: Any, sender: int) -> Any:
    return mix32(np.uint32(receiver_key + np.uint32(sender) * GOLDEN32))


@inlined
def kept(dropout: Dropout, key: Any, column: int, lanes: int) -> Any:
    """The gain for the columns that are kept, and 0 for the others."""
    return _gains(key + np.uint32(column) * GOLDEN32, dropout.threshold, dropout.gain, lanes)


@intrinsic(prefer_literal=True)
def _gains(_: Any, key: Any, threshold: Any, gain: Any, lanes: Any) -> Any:
    shape = Vector(lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def spread(number: Any, size: int) -> Any:
            word = builder.trunc(number, INT32)
            single = builder.insert_element(ir.VectorType(INT32, 1)(None), word, INT32(0))
            return shuffle(builder, single, [0] * size)

        pieces, gains = [], broadcast(context, builder, args[2], gain, shape)
        for (_, column, size), full in zip(shape.layout(), gains, strict=True):
            words = ir.VectorType(INT32, size)
            steps = [c * int(GOLDEN32) % 2**32 for c in range(column, column + size)]
            x = builder.add(spread(args[0], size), words(steps))
            for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):  # `mix32`, for its upper bits
                x = builder.mul(builder.xor(x, builder.lshr(x, words(shift))), words(factor))
            reached = builder.icmp_unsigned(">=", x, spread(args[1], size))
            pieces.append(builder.select(reached, full, full.type(None)))
        return shape.pack(builder, pieces)

    return shape(types.uint64, types.int64, gain, lanes), emit


def drop_rows(tile: Tile, x: Rows, dropout: Dropout, out: Rows) -> None:
    """out = dropout(I) @ x"""
    for r in range(tile.size):
        source, target = start(x, tile, r), start(out, tile, r)
        gain = first_lane(kept(dropout, row_key(dropout, tile.first + r), 0, 1))
        for c in range(0, x.width, PIECE):
            store(out.data, target + c, load_streaming(x.data, source + c, PIECE) * gain)


def drop_entries(tile: Tile, matrix: Sparse, dropout: Dropout, out: Any) -> None:
    """out = dropout(matrix.values). Both have room for a whole last piece.

    Two tiles may share a piece, and both then write the same values.
    """
    first, last = at(matrix.indptr, tile.first), at(matrix.indptr, tile.first + tile.size)
    for piece in range(first // PIECE, -(-last // PIECE)):
        gains = kept(dropout, row_key(dropout, piece), 0, PIECE)
        store(out, piece * PIECE, load(matrix.values, piece * PIECE, PIECE) * gains)


def transpose_entries(tile: Tile, transposed: Sparse, places: Any, values: Any) -> None:
    """transposed.values = values[places]"""
    out: Any = transposed.values
    first, last = at(transposed.indptr, tile.first), at(transposed.indptr, tile.first + tile.size)
    for entry in range(first, last):
        out[np.uint64(entry)] = at(values, at(places, entry))
