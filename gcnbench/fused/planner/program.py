"""A program is a list of passes over the rows, with calls on small arrays between them."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gcnbench.fused.planner.placement import Life, place
from gcnbench.fused.planner.symbols import Array, Symbol, arrays_in


class Step(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    gathers: tuple[Any, ...] = ()  # those of which it reads other rows than its tile's own

    @property
    def name(self) -> str:
        return self.function.__name__


class Pass(NamedTuple):
    """Each tile goes through all the steps."""

    steps: list[Step]
    schedule: Symbol


class Call(NamedTuple):
    """A function of Python's, or a kernel with a loop of its own."""

    step: Step

    @property
    def steps(self) -> list[Step]:
        return [self.step]

    @property
    def is_kernel(self) -> bool:
        return hasattr(self.step.function, "py_func")


def call(function: Callable[..., Any], *arguments: Any) -> Call:
    return Call(Step(function, arguments, arguments))


@dataclass(eq=False)
class Program:
    parts: dict[str, list[Pass | Call]]  # such as `forward`, `backward` and `step`
    results: dict[str, Symbol] = field(default_factory=dict)  # to be read once it has run

    @property
    def items(self) -> list[Pass | Call]:
        return [item for part in self.parts.values() for item in part]

    @functools.cached_property
    def buffers(self) -> list[list[Life]]:
        return place(self.items, self.results.values())

    def arrays(self) -> list[Array]:
        return list(dict.fromkeys(array for item in self.items for array in arrays_of(item)))


def arrays_of(item: Pass | Call) -> Iterator[Array]:
    """With those that they are made from."""
    schedule = [item.schedule] if isinstance(item, Pass) else []
    unread = [*arrays_in((*schedule, *(step.arguments for step in item.steps)))][::-1]
    while unread:
        yield (array := unread.pop())
        unread += arrays_in(array.contents)
