"""What stands in a plan for the arrays that do not exist yet. The runner puts the real ones in."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import getitem
from typing import Any, Literal

import numpy as np


class Symbol:
    """It has as much of an array's interface as `Rows` needs."""

    dtype: Any = None

    def __getitem__(self, key: Any) -> "Derived":
        return Derived(getitem, self, key, dtype=self.dtype)

    def reshape(self, *shape: int) -> "Derived":
        return Derived(np.ndarray.reshape, self, shape, dtype=self.dtype)

    def view(self, dtype: Any) -> "Derived":
        return Derived(np.ndarray.view, self, dtype, dtype=dtype)


class Derived(Symbol):
    """function(*arguments), worked out whenever a step that takes it is bound."""

    def __init__(self, function: Callable[..., Any], *arguments: Any, dtype: Any = None) -> None:
        self.function, self.arguments, self.dtype = function, arguments, dtype


@dataclass(eq=False)
class Given(Symbol):
    """Part of the data. What is `taken` has one reader, and is freed with what that makes of it."""

    name: str
    taken: bool = False


@dataclass(eq=False)
class Array(Symbol):
    """A tile lasts for a pass, a table for part of a program, and a held array for good.

    A held array starts as `contents`, or else as zeros. Where those contents are a sparse matrix
    or the like, `shape` is only their size.
    """

    name: str
    shape: tuple[int, ...]
    dtype: Any = np.float32
    life: Literal["tile", "table", "held"] = "held"
    contents: Symbol | None = None
    may_spill: bool = False  # it has a row for each node, and one pass writes all of a row
    on_disk: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def row_bytes(self) -> int:
        return self.nbytes // self.shape[0]

    @property
    def memory_bytes(self) -> int:
        return 0 if self.on_disk else self.nbytes


def arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    elif isinstance(value, Derived):
        yield from arrays_in(value.arguments)
    elif isinstance(value, tuple):
        for item in value:
            yield from arrays_in(item)
