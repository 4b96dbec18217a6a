"""Allocates a plan's arrays, and binds its steps to them."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gcnbench.base.arrays import aligned_empty
from gcnbench.fused.kernels.cpu.compiling import bind
from gcnbench.fused.kernels.cpu.filling import zeroed
from gcnbench.fused.kernels.cpu.steps.passes import bind_pass, bind_step
from gcnbench.fused.planner.placement import reused, size_of
from gcnbench.fused.planner.plan import Plan
from gcnbench.fused.planner.program import Call, Pass, Program
from gcnbench.fused.planner.symbols import Array, Derived, Given

Bound = Callable[[], Any]


def run(calls: list[Bound]) -> None:
    for call in calls:
        call()


class Runner:
    """`given` has what the plan's `Given` symbols name. Its programs run one after the other, and
    so share their buffers."""

    def __init__(self, given: dict[str, Any], threads: int) -> None:
        self.given, self.threads = given, threads
        self._arrays: dict[Array, Any] = {}
        self._buffers: list[np.ndarray] = []

    def set_up(self, plan: Plan) -> None:
        """Each array is freed after the last pass that needs it."""
        spans = plan.set_up_spans()
        for number, item in enumerate(plan.set_up.items):
            self._bound(item)()
            for array in (array for array, span in spans.items() if span.stop == number + 1):
                self._arrays.pop(array, None)

    def bind(self, program: Program, claim: bool = True) -> dict[str, list[Bound]]:
        """`claim` touches the memory now, and not in some later epoch."""
        sizes = [*map(size_of, program.buffers)]
        places = reused(sizes, [*map(len, self._buffers)])
        for lives, size, place in zip(program.buffers, sizes, places, strict=True):
            if place is not None:
                buffer = self._buffers[place]
            else:
                self._buffers.append(buffer := aligned_empty(size, dtype=np.uint8))
                if claim:
                    zeroed(buffer, self.threads)
            for array in (life.array for life in lives):
                self._arrays[array] = np.ndarray(array.shape, array.dtype, buffer)
        return {name: [*map(self._bound, items)] for name, items in program.parts.items()}

    def _bound(self, item: Pass | Call) -> Bound:
        if isinstance(item, Pass):
            steps = [bind_step(step.function, *self.value(step.arguments)) for step in item.steps]
            return bind_pass(steps, self.value(item.schedule))
        function, arguments = item.step.function, self.value(item.step.arguments)
        return (bind if item.is_kernel else functools.partial)(function, *arguments)

    def value(self, symbol: Any) -> Any:
        """Anything but a symbol, or a tuple with some, is its own value."""
        if isinstance(symbol, tuple):
            return tuple.__new__(type(symbol), self._values(symbol))
        if isinstance(symbol, Derived):
            return symbol.function(*self._values(symbol.arguments))
        if isinstance(symbol, Array):
            if symbol not in self._arrays:
                self._arrays[symbol] = self._made(symbol)
            return self._arrays[symbol]
        if isinstance(symbol, Given):
            return self.given.pop(symbol.name) if symbol.taken else self.given[symbol.name]
        return symbol

    def _values(self, items: tuple[Any, ...]) -> list[Any]:
        """Most are plain numbers, and a small layer of `nn` spends much of its time here."""
        return [item if type(item) is int else self.value(item) for item in items]

    def _made(self, array: Array) -> Any:
        if array.contents:
            return self.value(array.contents)
        return zeroed(aligned_empty(*array.shape, dtype=array.dtype), self.threads)
