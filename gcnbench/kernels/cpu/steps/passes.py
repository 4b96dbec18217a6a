"""Run a list of steps on each tile in turn, so that all but the first find the tile in cache.

A step is a function `step(tile, *arguments)`. It is compiled alone, once for each set of argument
types, and a pass calls it by its address. A new chain of steps therefore compiles nothing.
"""

import functools
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from gcnbench.kernels.cpu.compiling import OPTIONS, Static, bind, inlined, kernel, sources_digest
from gcnbench.kernels.cpu.steps.tiles import Tile

WORD = ir.IntType(64)
Step = Callable[..., None]


class BoundStep(NamedTuple):
    name: str
    address: int
    words: np.ndarray  # its arguments
    arguments: tuple[Any, ...]  # kept alive, since `words` points into them


class Schedule(NamedTuple):
    tiles: np.ndarray  # the first row and the size of each
    bounds: np.ndarray  # thread p takes tiles[bounds[p] : bounds[p + 1]]


def bind_step(step: Step, *arguments: Any) -> BoundStep:
    """Arguments are arrays, numbers, None, and named tuples of those."""
    compiled = _compiled(step, _type_of(arguments))
    words = np.fromiter(_words(arguments), np.int64)
    return BoundStep(step.__name__, compiled.address, words, arguments)


def bind_pass(steps: list[BoundStep], schedule: Schedule) -> Callable[[], None]:
    table = np.array([(step.address, step.words.ctypes.data) for step in steps], np.int64)
    call: Any = bind(_run, table, *schedule)
    call.steps = steps
    return call


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        items = [*map(_type_of, value)]  # `from_types` would drop the values of literals
        return types.Tuple(items) if type(value) is tuple else types.NamedTuple(items, type(value))
    if isinstance(value, np.ndarray):
        return types.Array(numba.from_dtype(value.dtype), 1, "C")
    if isinstance(value, Static):
        return types.literal(int(value))
    return (
        types.none if value is None else types.float32 if isinstance(value, float) else types.int64
    )


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for item in value:
            yield from _words(item)
    elif isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield from (value.ctypes.data, value.size)
    elif isinstance(value, float):
        yield int(np.float32(value).view(np.int32))
    elif value is not None:
        yield int(value)


class _Words(types.Type):
    """A pointer to the words of a tuple of this type."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(name=f"Words{hashlib.sha256(str(contents).encode()).hexdigest()[:16]}")


register_model(_Words)(models.OpaqueModel)


@intrinsic
def _unpack(_: Any, words: Any, tile: Any) -> Any:
    """A step's arguments."""
    arguments = types.Tuple([tile, *words.contents])

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.bitcast(args[0], WORD.as_pointer())
        stream = (builder.load(builder.gep(pointer, [WORD(k)])) for k in range(2**16))

        def read(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [read(item) for item in kind])
            if isinstance(kind, types.Array):
                array = context.make_array(kind)(context, builder)
                array.data = builder.inttoptr(next(stream), array.data.type)
                array.nitems, array.itemsize = next(stream), WORD(kind.dtype.bitwidth // 8)
                array.shape = cgutils.pack_array(builder, [array.nitems])
                array.strides = cgutils.pack_array(builder, [array.itemsize])
                return array._getvalue()
            if kind == types.float32:
                return builder.bitcast(builder.trunc(next(stream), ir.IntType(32)), ir.FloatType())
            return context.get_dummy_value() if kind == types.none else next(stream)

        return context.make_tuple(builder, arguments, [args[1], *map(read, words.contents)])

    return arguments(words, tile), emit


_STEP: Any = None  # each copy of `_entry` has its own


def _entry(words: Any, first: int, size: int, thread: int) -> None:
    _STEP(*_unpack(words, Tile(first, size, thread)))


@functools.cache
def _compiled(step: Step, contents: Any) -> Any:
    words = _Words(contents)
    entry = FunctionType(_entry.__code__, globals() | {"_STEP": inlined(step)})
    # The name of its cache file. With a file of its own, no other process can mix two steps up.
    sources = sources_digest() + sources_digest(Path(__file__).parent)
    entry.__qualname__ = f"{step.__name__}_{words}_{sources}"
    signature = types.void(words, types.int64, types.int64, types.int64)
    return numba.cfunc(signature, cache=True, _nrt=False, **OPTIONS)(entry)


@intrinsic
def _call(_: Any, address: Any, words: Any, first: Any, size: Any, thread: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, WORD, WORD, WORD])
        function = builder.inttoptr(args[0], kind.as_pointer())
        builder.call(function, [builder.inttoptr(args[1], cgutils.voidptr_t), *args[2:]])

    return types.void(*[types.int64] * 5), emit


@kernel
def _run(table: Any, tiles: Any, bounds: Any) -> None:
    for p in prange(len(bounds) - 1):
        for t in range(bounds[p], bounds[p + 1]):
            for s in range(len(table)):
                _call(table[s, 0], table[s, 1], tiles[t, 0], tiles[t, 1], np.int64(p))
