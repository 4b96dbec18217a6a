"""The Numba type of a small float32 matrix that lives in registers, and how to emit code for it.

Each row is held in pieces of 16 lanes and a shorter tail. LLVM maps such pieces well onto any
CPU's registers, but falls back on single lanes for one long vector of odd width.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

FLOAT, INT32 = ir.FloatType(), ir.IntType(32)
PIECE = 16  # lanes, and one cache line
MAY_FUSE = ("contract",)  # a * b + c may become one instruction; nothing is reordered


class Vector(types.Type):
    def __init__(self, lanes: int, rows: int = 1) -> None:
        self.lanes, self.rows = lanes, rows
        super().__init__(name=f"Vector{rows}x{lanes}")

    def layout(self) -> list[tuple[int, int, int]]:
        """(row, first column, lanes) of each piece."""
        columns = range(0, self.lanes, PIECE)
        return [(r, c, min(PIECE, self.lanes - c)) for r in range(self.rows) for c in columns]

    def llvm_type(self) -> Any:
        return ir.LiteralStructType([ir.VectorType(FLOAT, size) for _, _, size in self.layout()])

    def pack(self, builder: Any, pieces: Iterable[Any]) -> Any:
        value = self.llvm_type()(None)
        for number, piece in enumerate(pieces):
            value = builder.insert_value(value, piece, number)
        return value

    def unpack(self, builder: Any, value: Any) -> list[Any]:
        return [builder.extract_value(value, number) for number in range(len(self.layout()))]


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm_type())


def address(context: Any, builder: Any, signature: Any, args: Any) -> Callable[[Any, int], Any]:
    """Gives typed pointers to a number of elements past element args[1] of the array args[0]."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    start = builder.gep(data, [context.cast(builder, args[1], signature.args[1], types.intp)])
    return lambda kind, step: builder.bitcast(builder.gep(start, [INT32(step)]), kind.as_pointer())


def shuffle(builder: Any, piece: Any, lanes: Iterable[int], then: Any = None) -> Any:
    """Pick lanes of `piece`, followed by those of `then` or by zeros."""
    picks = list(lanes)
    mask = ir.VectorType(INT32, len(picks))(picks)
    return builder.shuffle_vector(piece, piece.type(None) if then is None else then, mask)


def spread(builder: Any, scalar: Any, lanes: int) -> Any:
    single = builder.insert_element(ir.VectorType(FLOAT, 1)(None), scalar, INT32(0))
    return shuffle(builder, single, [0] * lanes)


def broadcast(context: Any, builder: Any, value: Any, kind: Any, shape: Vector) -> list[Any]:
    """The pieces of a scalar, row or matrix that is stretched to `shape`."""
    if isinstance(kind, Vector):
        return kind.unpack(builder, value) * (shape.rows // kind.rows)
    scalar = context.cast(builder, value, kind, types.float32)
    return [spread(builder, scalar, size) for _, _, size in shape.layout()]


def call_llvm(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(value.type, [value.type])
    suffix = "f32" if value.type == FLOAT else f"v{value.type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, [value])


def lanewise(operation: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an intrinsic that applies `operation(builder, *pieces)`."""
    vectors = [kind for kind in kinds if isinstance(kind, Vector)]
    shape = max(vectors, key=lambda vector: vector.rows, default=None)
    if shape is None or any(
        v.lanes != shape.lanes or v.rows not in (1, shape.rows) for v in vectors
    ):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, kinds, strict=True)
        operands = [broadcast(context, builder, value, kind, shape) for value, kind in pairs]
        return shape.pack(builder, [operation(builder, *p) for p in zip(*operands, strict=True)])

    return shape(*kinds), emit


def _define_operator(instruction: str, python_operator: Any) -> None:
    def operation(builder: Any, x: Any, y: Any) -> Any:
        return getattr(builder, instruction)(x, y, flags=MAY_FUSE)

    def result_type(a: Any, b: Any) -> Any:
        found = lanewise(operation, a, b)
        return found and found[0].return_type

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return lanewise(operation, *signature.args)[1](context, builder, signature, args)

    type_callable(python_operator)(lambda _: result_type)
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(python_operator, *kinds)(emit)


for _name in "add", "sub", "mul", "truediv":
    for _operator in getattr(operator, _name), getattr(operator, "i" + _name):
        _define_operator("f" + _name.removeprefix("true"), _operator)
