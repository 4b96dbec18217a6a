"""Float32 vectors of any fixed width, for use inside Numba code.

Arithmetic operators work as in NumPy, with broadcasting. Offsets count elements from the start
of a C-contiguous array and are not bounds-checked. An array of uint16 holds bfloat16.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnbench.fused.kernels.cpu import bfloat16
from gcnbench.fused.kernels.cpu.vector_type import (
    FLOAT,
    INT32,
    PIECE,
    Vector,
    address,
    broadcast,
    call_llvm,
    lanewise,
)


@intrinsic
def at(_: Any, array: Any, offset: Any) -> Any:
    """`array.flat[offset]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, signature, args)
        return builder.load(pointer(context.get_data_type(array.dtype), 0))

    return array.dtype(array, offset), emit


def emit_load(shape: Vector) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = address(context, builder, signature, args)
        half = signature.args[0].dtype == types.uint16
        lane, align = (bfloat16.HALF, 2) if half else (FLOAT, 4)
        pieces = [
            builder.load(pointer(ir.VectorType(lane, n), row * shape.lanes + column), align=align)
            for row, column, n in shape.layout()
        ]
        if half:
            pieces = [bfloat16.widened(builder, piece) for piece in pieces]
        return shape.pack(builder, pieces)

    return emit


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    shape = Vector(lanes.literal_value)
    return shape(array, offset, lanes), emit_load(shape)


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, pieces = address(context, builder, signature, args), value.unpack(builder, args[2])
        align = array.dtype.bitwidth // 8
        if array.dtype == types.uint16:
            pieces = [bfloat16.rounded(builder, piece) for piece in pieces]
        for (row, column, _), piece in zip(value.layout(), pieces, strict=True):
            builder.store(piece, pointer(piece.type, row * value.lanes + column), align=align)

    return types.void(array, offset, value), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Start fetching the cache lines that `load(array, offset, lanes)` will read."""
    count, line = lanes.literal_value, PIECE * 32 // array.dtype.bitwidth
    steps = list(range(0, count, line))
    if count > line // 4 and count % line and line % count:
        steps.append(count - 1)  # such rows often straddle one more line

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, byte = address(context, builder, signature, args), ir.IntType(8)
        kind = ir.FunctionType(ir.VoidType(), [byte.as_pointer(), INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, every_level, data = INT32(0), INT32(3), INT32(1)
        for step in steps:
            builder.call(function, [pointer(byte, step), read, every_level, data])

    return types.void(array, offset, lanes), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    shape = Vector(lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return shape.pack(builder, broadcast(context, builder, args[0], value, shape))

    return shape(value, lanes), emit


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """`b` where it is larger, else `a`; so a NaN in `a` stays."""
    return lanewise(lambda ir_, x, y: ir_.select(ir_.fcmp_ordered(">", y, x), y, x), a, b)


@intrinsic
def where_positive(_: Any, test: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `test` is above 0, else `b`."""

    def emit(builder: Any, t: Any, x: Any, y: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", t, t.type(None)), x, y)

    return lanewise(emit, test, a, b)


@intrinsic
def first_lane(_: Any, a: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(a.unpack(builder, args[0])[0], INT32(0))

    return types.float32(a), emit


@intrinsic
def equal(_: Any, a: Any, b: Any) -> Any:
    """1.0 where the lanes are equal, else 0.0."""
    return lanewise(lambda ir_, x, y: ir_.uitofp(ir_.fcmp_ordered("==", x, y), x.type), a, b)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    """Of a vector or a float32."""
    if isinstance(a, Vector):
        return lanewise(lambda builder, x: call_llvm(builder, "sqrt", x), a)
    return a(a), lambda _, builder, __, args: call_llvm(builder, "sqrt", args[0])
