"""What a kernel's thread does around a call of SciPy's BLAS: `enter` before, and `leave` after.

The call must stay on that thread. MKL, OpenMP builds of OpenBLAS and Accelerate keep that setting
for each thread, so it cannot be made from outside. And OpenBLAS has buffers for only so many
callers, past which it can crash, so further threads take turns.
"""

import ctypes
import itertools
import re
from collections.abc import Callable
from typing import Any

import scipy.linalg.cython_blas
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from threadpoolctl import ThreadpoolController

# Functions that give the calling thread's setting, and that change it. To each, 1 means one thread.
# The first is passed a 1 too, which only MKL's reads: it sets, and gives what was set before.
_SETTINGS = (
    ("MKL_Set_Num_Threads_Local", "MKL_Set_Num_Threads_Local"),
    ("BLASGetThreading", "BLASSetThreading"),  # Accelerate, from macOS 15
    ("omp_get_max_threads", "omp_set_num_threads"),
)
_OPENBLAS_CONFIGS = "scipy_openblas_get_config", "openblas_get_config"
_FEWEST_BUFFERS, _MOST_CALLERS = 50, 1024

_INT, _WORD, _POINTER = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t
_GET, _SET, _CALLERS, _LOCKS = range(4)  # places in the table


def _setting(libraries: list[Any]) -> list[Any]:
    for library, names in itertools.product(libraries, _SETTINGS):
        if all(hasattr(library, name) for name in names):
            return [getattr(library, name) for name in names]
    return [ctypes.pythonapi.Py_IsInitialized] * 2  # it does nothing, and needs no GIL


def _most_callers(libraries: list[Any]) -> int:
    """OpenBLAS has twice MAX_THREADS buffers or more, and its own threads may hold one each."""
    for library, name in itertools.product(libraries, _OPENBLAS_CONFIGS):
        if hasattr(library, name):
            config = ctypes.CFUNCTYPE(ctypes.c_char_p)((name, library))()
            most = re.search(rb"MAX_THREADS=(\d+)", config)
            return max(int(most[1]), _FEWEST_BUFFERS - int(most[1])) if most else _FEWEST_BUFFERS
    return _MOST_CALLERS


def _make_table() -> Any:
    # A search of SciPy's module covers what it links to, but not on Windows or behind FlexiBLAS.
    loaded = ThreadpoolController().select(user_api="blas").lib_controllers
    libraries = [ctypes.CDLL(scipy.linalg.cython_blas.__file__), *(blas.dynlib for blas in loaded)]
    functions: list[Any] = [ctypes.cast(f, ctypes.c_void_p).value for f in _setting(libraries)]
    new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
    locks = [new_lock() for _ in range(_most_callers(libraries))]
    return (ctypes.c_int64 * (_LOCKS + len(locks)))(*functions, len(locks), *locks)


# Kernels find it by name, since an address in their code could not be cached.
_TABLE, _SYMBOL = _make_table(), "gcnbench_blas_table"
binding.add_symbol(_SYMBOL, ctypes.addressof(_TABLE))


def _parts(context: Any, builder: Any, thread: Any) -> tuple[Any, Callable[[int, Any], Any]]:
    """The thread's lock, and a way to call the table's functions."""
    table = context.get_c_value(builder, _WORD, _SYMBOL)

    def read(place: Any) -> Any:
        return builder.load(builder.gep(table, [place]))

    def call(place: int, value: Any) -> Any:
        kind = ir.FunctionType(_INT, [_INT]).as_pointer()
        return builder.call(builder.inttoptr(read(_WORD(place)), kind), [value])

    own = builder.add(_WORD(_LOCKS), builder.urem(thread, read(_WORD(_CALLERS))))
    return builder.inttoptr(read(own), _POINTER), call


def _python(builder: Any, name: str, result: Any, *arguments: Any) -> None:
    """Python's locks exist on every system, and need no GIL."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def enter(_: Any, thread: Any) -> Any:
    """Gives the setting that `leave` puts back."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lock, call = _parts(context, builder, args[0])
        _python(builder, "PyThread_acquire_lock", _INT, lock, _INT(1))
        before = call(_GET, _INT(1))
        call(_SET, _INT(1))
        return before

    return types.int32(types.int64), emit


@intrinsic
def leave(_: Any, thread: Any, before: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lock, call = _parts(context, builder, args[0])
        call(_SET, args[1])
        _python(builder, "PyThread_release_lock", ir.VoidType(), lock)

    return types.void(types.int64, types.int32), emit
