"""The products of `pairs` on Intel's AMX, whose eight registers each hold a matrix of 16 x 16.

Registers 0 to 3 hold a block of the result, 4 and 5 the left operand, and 6 and 7 the right one.
"""

import ctypes
import functools
import sys
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from gcnbench.fused.kernels.cpu.compiling import inlined
from gcnbench.fused.kernels.cpu.features import has_feature
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector import splat, store
from gcnbench.fused.kernels.cpu.vector_type import FLOAT, PIECE, address, shuffle

_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1023, 18
_WORD, _PIECE_TYPE = ir.IntType(64), ir.VectorType(FLOAT, PIECE)


@functools.cache
def is_usable() -> bool:
    """Linux gives the registers only to a process that has asked for them."""
    if sys.platform != "linux" or not has_feature("amx-bf16"):
        return False
    request = map(ctypes.c_long, (_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA))
    return bool(ctypes.CDLL(None).syscall(*request) == 0)


def shapes(depth: int) -> np.ndarray:
    """The registers' configuration for a sum over `depth` pairs, which is a multiple of 8."""
    step = PIECE if depth % PIECE == 0 else PIECE // 2
    config = np.zeros(64, np.uint8)
    config[0] = 1  # the palette
    config[16:32:2] = [4 * PIECE] * 4 + [4 * step] * 2 + [4 * PIECE] * 2  # bytes in a row
    config[48:56] = [PIECE] * 6 + [step] * 2  # rows
    return config


def _assembly(builder: Any, text: str, *operands: Any) -> None:
    binding.initialize_native_asmparser()
    kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
    builder.asm(kind, text, "r," * len(operands) + "~{memory}", operands, side_effect=True)


@intrinsic(prefer_literal=True)
def _do(_: Any, text: Any) -> Any:
    return types.void(text), lambda _, builder, *__: _assembly(builder, text.literal_value)


@intrinsic(prefer_literal=True)
def _move(_: Any, array: Any, offset: Any, stride: Any, text: Any) -> Any:
    """An instruction on memory: $0 is array[offset], and $1 the stride in elements."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = address(context, builder, signature, args)(ir.IntType(8), 0)
        _assembly(builder, text.literal_value, builder.ptrtoint(pointer, _WORD), args[2])

    return types.void(array, offset, types.int64, text), emit


@inlined
def _block(
    a: Rows, i: int, b: Rows, j: int, depth: int, step: int, add: bool, out: Rows, o: int,
    tall: bool, wide: bool,
) -> None:  # fmt: skip
    """16 x 16 of the result; twice the rows if `tall`, and twice the columns if `wide`."""
    below = o + PIECE * out.stride
    _do("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3")
    if add:
        _move(out.data, o, out.stride, "tileloadd ($0,$1,4), %tmm0")
        if wide:
            _move(out.data, o, out.stride, "tileloadd 64($0,$1,4), %tmm1")
        if tall:
            _move(out.data, below, out.stride, "tileloadd ($0,$1,4), %tmm2")
        if tall and wide:
            _move(out.data, below, out.stride, "tileloadd 64($0,$1,4), %tmm3")
    for k in range(0, depth, step):
        _move(a.data, i + k, a.stride, "tileloadd ($0,$1,4), %tmm4")
        _move(b.data, j + k * b.stride, b.stride, "tileloadd ($0,$1,4), %tmm6")
        _do("tdpbf16ps %tmm6, %tmm4, %tmm0")
        if wide:
            _move(b.data, j + k * b.stride, b.stride, "tileloadd 64($0,$1,4), %tmm7")
            _do("tdpbf16ps %tmm7, %tmm4, %tmm1")
        if tall:
            _move(a.data, i + PIECE * a.stride + k, a.stride, "tileloadd ($0,$1,4), %tmm5")
            _do("tdpbf16ps %tmm6, %tmm5, %tmm2")
        if tall and wide:
            _do("tdpbf16ps %tmm7, %tmm5, %tmm3")
    _move(out.data, o, out.stride, "tilestored %tmm0, ($0,$1,4)")
    if wide:
        _move(out.data, o, out.stride, "tilestored %tmm1, 64($0,$1,4)")
    if tall:
        _move(out.data, below, out.stride, "tilestored %tmm2, ($0,$1,4)")
    if tall and wide:
        _move(out.data, below, out.stride, "tilestored %tmm3, 64($0,$1,4)")


@inlined
def _product(tile: Tile, config: Any, a: Rows, b: Rows, rows: int, add: bool, out: Rows) -> None:
    # Other libraries configure the same registers on the same threads, so nothing is assumed.
    _move(config, 0, 0, "ldtilecfg ($0)")
    step = np.int64(config[54])
    for r in range(0, rows, 2 * PIECE):
        for c in range(0, out.width, 2 * PIECE):
            i, j, o = start(a, tile, r), start(b, tile, 0) + c, start(out, tile, r) + c
            _block(a, i, b, j, a.width, step, add, out, o, r + PIECE < rows, c + PIECE < out.width)
    _do("tilerelease")


@inlined
def _clear_rest(tile: Tile, paired: Rows, rows: int) -> None:
    """A sum runs over a whole tile, and the last one is short."""
    for r in range((tile.size + 1) // 2, rows):
        for c in range(0, paired.width, PIECE):
            store(paired.data, start(paired, tile, r) + c, splat(0, PIECE))


def multiply_blocks(tile: Tile, config: Any, a: Rows, b: Rows, add: bool, out: Rows) -> None:
    """As `multiply_pairs`. `config` is `shapes(a.width)`."""
    _product(tile, config, a, b, tile.size, add, out)


def add_outer_blocks(tile: Tile, config: Any, a: Rows, rows: int, b: Rows, out: Rows) -> None:
    """out += a @ b, for the `rows` that `transpose` made. `config` is `shapes(a.width)`."""
    _clear_rest(tile, b, a.width)
    _product(tile, config, a, b, rows, True, out)


@intrinsic
def _turn(_: Any, array: Any, offset: Any, stride: Any, out: Any, to: Any, out_stride: Any) -> Any:
    """Transposes a block of 16 x 16: four times, its upper half is interleaved with its lower."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def rows(kind: Any, array: Any, first: Any, stride: Any) -> list[Any]:
            data, piece = context.make_array(kind)(context, builder, array).data, _PIECE_TYPE
            places = (builder.add(first, builder.mul(stride, _WORD(r))) for r in range(PIECE))
            return [builder.bitcast(builder.gep(data, [p]), piece.as_pointer()) for p in places]

        block, half = [builder.load(row, align=4) for row in rows(array, *args[:3])], PIECE // 2
        lanes = [lane // 2 + lane % 2 * PIECE for lane in range(2 * PIECE)]
        for _ in range(4):
            block = [
                shuffle(builder, upper, picks, lower)
                for upper, lower in zip(block[:half], block[half:], strict=True)
                for picks in (lanes[:PIECE], lanes[PIECE:])
            ]
        for row, target in zip(block, rows(out, *args[3:]), strict=True):
            builder.store(row, target, align=4)

    return types.void(array, types.int64, types.int64, out, types.int64, types.int64), emit


def transpose(tile: Tile, x: Rows, out: Rows) -> None:
    """Of pairs of rows, since AMX wants the left operand's sum along a row."""
    _clear_rest(tile, x, out.width)
    for c in range(0, x.width, PIECE):
        for r in range(0, out.width, PIECE):
            source, target = start(x, tile, r) + c, start(out, tile, c) + r
            _turn(x.data, source, x.stride, out.data, target, out.stride)
