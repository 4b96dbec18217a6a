"""Dense products in float32, by SciPy's BLAS."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from gcnbench.fused.kernels.cpu.blas_calls import enter, leave
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, Tile, start
from gcnbench.fused.kernels.cpu.vector_type import FLOAT, INT32

SGEMM = get_cython_function_address("scipy.linalg.cython_blas", "sgemm")
AS_IS, TRANSPOSED = ord("N"), ord("T")


@intrinsic
def _sgemm(_: Any, routine: Any, arguments: Any) -> Any:
    """Fortran takes every argument by reference. An array comes with an offset into it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = []
        for place, value in enumerate(cgutils.unpack_tuple(builder, args[1])):
            kind = arguments[place]
            if isinstance(kind, types.BaseTuple):
                array, offset = cgutils.unpack_tuple(builder, value)
                pointer = builder.gep(
                    context.make_array(kind[0])(context, builder, array).data, [offset]
                )
            elif place in (5, 10):
                pointer = cgutils.alloca_once_value(builder, builder.sitofp(value, FLOAT))
            else:
                narrow = builder.trunc(value, ir.IntType(8) if place < 2 else INT32)
                pointer = cgutils.alloca_once_value(builder, narrow)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        function = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        builder.call(builder.inttoptr(args[0], function.as_pointer()), pointers)

    return types.void(routine, arguments), emit


def multiply(tile: Tile, routine: int, a: Rows, b: Rows, b_form: int, add: int, out: Rows) -> None:
    """out = a @ b, or a @ b.T, plus `out` if `add`."""
    # BLAS reads columns where we have rows, so it is asked for the transposed product.
    left, right = (b.data, start(b, tile, 0)), (a.data, start(a, tile, 0))
    result = (out.data, start(out, tile, 0))
    before = enter(tile.thread)
    _sgemm(
        routine,
        (
            b_form,
            AS_IS,
            out.width,
            tile.size,
            a.width,
            1,
            left,
            b.stride,
            right,
            a.stride,
            add,
            result,
            out.stride,
        ),
    )
    leave(tile.thread, before)


def add_outer(tile: Tile, routine: int, a: Rows, b: Rows, out: Rows) -> None:
    """out += a.T @ b"""
    left, right = (b.data, start(b, tile, 0)), (a.data, start(a, tile, 0))
    result = (out.data, start(out, tile, 0))
    before = enter(tile.thread)
    _sgemm(
        routine,
        (
            AS_IS,
            TRANSPOSED,
            b.width,
            a.width,
            tile.size,
            1,
            left,
            b.stride,
            right,
            a.stride,
            1,
            result,
            out.stride,
        ),
    )
    leave(tile.thread, before)
