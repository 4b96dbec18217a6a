"""Vectors with several rows: loading them, masking them, and summing along either axis."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnbench.fused.kernels.cpu.compiling import inlined
from gcnbench.fused.kernels.cpu.features import has_feature
from gcnbench.fused.kernels.cpu.vector import emit_load, first_lane
from gcnbench.fused.kernels.cpu.vector_type import (
    FLOAT,
    INT32,
    MAY_FUSE,
    PIECE,
    Vector,
    address,
    shuffle,
    spread,
)

SIGNS = ir.IntType(PIECE)


@intrinsic(prefer_literal=True)
def load_matrix(_: Any, array: Any, offset: Any, rows: Any, lanes: Any) -> Any:
    shape = Vector(lanes.literal_value, rows.literal_value)
    return shape(array, offset, rows, lanes), emit_load(shape)


@intrinsic(prefer_literal=True)
def zeros(_: Any, rows: Any, lanes: Any) -> Any:
    shape = Vector(lanes.literal_value, rows.literal_value)
    return shape(rows, lanes), lambda *_: shape.llvm_type()(None)


def _rows_at(
    context: Any, builder: Any, signature: Any, args: Any, rows: int, last: Any = None
) -> list[Any]:
    """An `address` for each row, from the arguments (array, offset, stride)."""
    offset, stride = (context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2))
    wide = signature.replace(args=(signature.args[0], types.intp))
    numbers = [stride.type(row) for row in range(rows)]
    if last is not None:
        numbers = [builder.select(builder.icmp_signed("<", last, k), last, k) for k in numbers]
    starts = (builder.add(offset, builder.mul(stride, number)) for number in numbers)
    return [address(context, builder, wide, (args[0], start)) for start in starts]


@intrinsic(prefer_literal=True)
def load_column(
    _: Any, array: Any, offset: Any, stride: Any, last: Any, rows: Any, lanes: Any
) -> Any:
    """`rows` values that are `stride` apart, each spread over its row.

    Unless `last` is None, the rows after that one repeat it.
    """
    shape = Vector(lanes.literal_value, rows.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        end = None if last == types.none else context.cast(builder, args[3], last, types.intp)
        pointers = _rows_at(context, builder, signature, args, shape.rows, end)
        values = [builder.load(pointer(FLOAT, 0)) for pointer in pointers]
        return shape.pack(builder, [spread(builder, values[r], n) for r, _, n in shape.layout()])

    return shape(array, offset, stride, last, rows, lanes), emit


@intrinsic
def store_rows(_: Any, array: Any, offset: Any, stride: Any, matrix: Any, add: Any) -> Any:
    """Into float32 rows that are `stride` apart, on top of what they hold if `add`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _rows_at(context, builder, signature, args, matrix.rows)
        pieces = zip(matrix.layout(), matrix.unpack(builder, args[3]), strict=True)
        targets = [(pointers[row](piece.type, column), piece) for (row, column, _), piece in pieces]
        with builder.if_else(cgutils.as_bool_bit(builder, args[4])) as (adding, replacing):
            with adding:
                for to, piece in targets:
                    builder.store(builder.fadd(builder.load(to, align=4), piece), to, align=4)
            with replacing:
                for to, piece in targets:
                    builder.store(piece, to, align=4)

    return types.void(array, offset, stride, matrix, add), emit


@intrinsic(prefer_literal=True)
def as_column(_: Any, vector: Any, lanes: Any) -> Any:
    """A row for each lane of `vector`, with that value spread over it."""
    shape = Vector(lanes.literal_value, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = vector.unpack(builder, args[0])
        rows = [shuffle(builder, pieces[r // PIECE], [r % PIECE] * n) for r, _, n in shape.layout()]
        return shape.pack(builder, rows)

    return shape(vector, lanes), emit


@intrinsic
def column_sums(_: Any, matrix: Any) -> Any:
    shape = Vector(matrix.lanes)
    count = len(shape.layout())

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = matrix.unpack(builder, args[0])
        return shape.pack(builder, [_add(builder, pieces[k::count]) for k in range(count)])

    return shape(matrix), emit


@intrinsic
def row_sums(_: Any, matrix: Any) -> Any:
    shape, count = Vector(matrix.rows), len(Vector(matrix.lanes).layout())

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pieces = [_widened(builder, piece) for piece in matrix.unpack(builder, args[0])]
        rows = [_add(builder, pieces[k : k + count]) for k in range(0, len(pieces), count)]
        sums = [_sum_each(builder, rows[first : first + n]) for _, first, n in shape.layout()]
        return shape.pack(builder, sums)

    return shape(matrix), emit


def _add(builder: Any, pieces: list[Any]) -> Any:
    return reduce(lambda a, b: builder.fadd(a, b, flags=MAY_FUSE), pieces)


def _widened(builder: Any, piece: Any) -> Any:
    return shuffle(builder, piece, (min(lane, piece.type.count) for lane in range(PIECE)))


def _sum_each(builder: Any, pieces: list[Any]) -> Any:
    """Lane k is the sum of pieces[k]. Each round halves the rows, and packs two pieces in one."""
    count, width = len(pieces), PIECE
    while width > 1:
        width //= 2
        merged = []
        for k in range(0, len(pieces), 2):
            first, then = pieces[k], pieces[k + 1] if k + 1 < len(pieces) else None
            lanes = range(first.type.count * (1 if len(pieces) == 1 else 2))
            halves = ([lane for lane in lanes if lane // width % 2 == half] for half in (0, 1))
            merged.append(_add(builder, [shuffle(builder, first, half, then) for half in halves]))
        pieces = merged
    return shuffle(builder, pieces[0], range(count))


def sign_words(lanes: int) -> int:
    """How many float32 elements the signs of `lanes` lanes take, at a bit each."""
    return -(-lanes // 32)


@intrinsic
def store_signs(_: Any, array: Any, offset: Any, row: Any) -> Any:
    """Write which lanes of `row` are positive."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = address(context, builder, signature, args)(SIGNS, 0)
        for number, piece in enumerate(row.unpack(builder, args[2])):
            whole = _widened(builder, piece)
            signs = builder.bitcast(builder.fcmp_ordered(">", whole, whole.type(None)), SIGNS)
            builder.store(signs, builder.gep(start, [INT32(number)]))

    return types.void(array, offset, row), emit


@intrinsic
def where_signs(_: Any, array: Any, offset: Any, matrix: Any) -> Any:
    """The columns of `matrix` that `store_signs` wrote as positive, and zero in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start, kept = address(context, builder, signature, args)(SIGNS, 0), []
        pieces = matrix.unpack(builder, args[2])
        gate = _masked if has_feature("avx512f") else _looked_up
        for (_, column, size), piece in zip(matrix.layout(), pieces, strict=True):
            signs = builder.gep(start, [INT32(column // PIECE)])
            kept.append(
                shuffle(builder, gate(builder, signs, _widened(builder, piece)), range(size))
            )
        return matrix.pack(builder, kept)

    return matrix(array, offset, matrix), emit


def _masked(builder: Any, signs: Any, piece: Any) -> Any:
    flags = builder.bitcast(builder.load(signs), ir.VectorType(ir.IntType(1), PIECE))
    # Adding -0.0 changes nothing, so LLVM can turn a following sum into a masked one.
    return builder.select(flags, piece, piece.type(-0.0))


def _looked_up(builder: Any, signs: Any, piece: Any) -> Any:
    """Without mask registers, it is faster to read each byte's eight factors from a table."""
    table = builder.module.globals.get("bits_as_floats")
    if table is None:
        row = ir.VectorType(FLOAT, 8)
        rows = [row([float(byte >> bit & 1) for bit in range(8)]) for byte in range(256)]
        table = cgutils.global_constant(builder, "bits_as_floats", ir.ArrayType(row, 256)(rows))
    octets = builder.bitcast(signs, ir.IntType(8).as_pointer())
    bytes_ = (builder.zext(builder.load(builder.gep(octets, [INT32(k)])), INT32) for k in (0, 1))
    low, high = (builder.load(builder.gep(table, [INT32(0), byte])) for byte in bytes_)
    return builder.fmul(piece, shuffle(builder, low, range(PIECE), high), flags=MAY_FUSE)


@inlined
def lane_sum(vector: Any) -> Any:
    return first_lane(row_sums(vector))
