"""A list of passes over the nodes, and the memory that they hand to one another."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused.kernels.cpu.layout import ROW_COST
from gcnbench.fused.kernels.cpu.steps.elementwise import combine
from gcnbench.fused.kernels.cpu.steps.passes import BoundStep, Schedule, Step, bind_pass, bind_step
from gcnbench.fused.kernels.cpu.steps.tiles import (
    NO_ROWS,
    NOTHING,
    Rows,
    per_node,
    per_thread,
    spread,
)
from gcnbench.fused.workspace import Call, run

TILE = 128  # rows; a pass's tiles and weights should stay in the level-2 cache together
SPARE_ROWS = 16  # products in bfloat16 read and write a whole last block

T = TypeVar("T")


def schedule_of(indptr: np.ndarray, threads: int) -> Schedule:
    """Tiles are dealt out from the fullest down, and back. Fixed shares make sums repeatable."""
    rows = len(indptr) - 1
    firsts = np.arange(0, rows, TILE)
    sizes = np.minimum(TILE, rows - firsts)
    work = indptr[firsts + sizes] - indptr[firsts] + ROW_COST * sizes
    turns = np.argsort(np.argsort(-work, kind="stable")) % (2 * threads)
    owners = np.minimum(turns, 2 * threads - 1 - turns)
    order = np.argsort(owners, kind="stable")
    bounds = np.searchsorted(owners[order], np.arange(threads + 1))
    return Schedule(np.column_stack([firsts, sizes])[order], bounds)


class Pool:
    """Hands out arrays, and again once they are given back."""

    def __init__(self, allocate: Callable[..., np.ndarray] = aligned_zeros) -> None:
        self.allocate = allocate
        self.arrays: list[np.ndarray] = []
        self.taken: set[int] = set()  # by address

    def take(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        fitting = (a for a in self.arrays if a.shape == shape and a.dtype == dtype)
        array = next((a for a in fitting if a.ctypes.data not in self.taken), None)
        if array is None:
            self.arrays.append(array := self.allocate(*shape, dtype=dtype))
        self.taken.add(array.ctypes.data)
        return array

    def give_back(self, array: np.ndarray) -> None:
        self.taken.remove(array.ctypes.data)


class Program:
    """Steps join the current pass until a barrier ends it. A tile lasts only that long."""

    def __init__(
        self, schedule: Schedule, storage: DTypeLike, panel: int | None = None,
        pool: Pool | None = None, training: bool = False,
    ) -> None:  # fmt: skip
        self.schedule, self.storage, self.pool = schedule, storage, pool or Pool()
        self.nodes, self.threads = int(schedule.tiles[:, 1].sum()), len(schedule.bounds) - 1
        self.pool.taken.clear()  # programs that share a pool run one after the other
        self.panel, self.training = panel, training  # `panel` is the columns of a table's panel
        self.calls: list[Call] = []
        self._steps: list[BoundStep] = []
        self._after: list[Call] = []
        self._last: list[Call] = []
        self._lent: list[np.ndarray] = []
        self._made: dict[Hashable, Any] = {}

    def add(self, step: Step, *arguments: Any) -> None:
        self._steps.append(bind_step(step, *arguments))

    def barrier(self, schedule: Schedule | None = None) -> None:
        """End the pass. It runs over the nodes, unless `schedule` has other rows."""
        if self._steps:
            self.calls.append(bind_pass(self._steps, schedule or self.schedule))
        self.calls += self._after
        for array in self._lent:
            self.pool.give_back(array)
        self._steps, self._after, self._lent, self._made = [], [], [], {}

    def before_pass(self, call: Call) -> None:
        self.calls.append(call)

    def after_pass(self, call: Call) -> None:
        self._after.append(call)

    def add_last(self, add_passes: Call) -> None:
        """Put off adding some passes until the program is finished."""
        self._last.append(add_passes)

    def finish(self) -> None:
        self.barrier()
        while self._last:
            self._last.pop()()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returned in this pass, if it was called already."""
        if key not in self._made:
            self._made[key] = make()
        made: T = self._made[key]
        return made

    def tile(self, width: int, dtype: DTypeLike = np.float32, rows: int = TILE) -> Rows:
        self._lent.append(self.pool.take((self.threads, rows, spread(width)), dtype))
        return per_thread(self._lent[-1]).columns(0, width)

    def take(self, width: int, dtype: DTypeLike | None = None) -> Rows:
        """A row for each node, in the precision of activations unless `dtype` is given."""
        return per_node(self.pool.take((self.nodes + SPARE_ROWS, width), dtype or self.storage))

    def release(self, rows: Rows) -> None:
        """Later steps may overwrite a row, so this pass must read it only for its own node."""
        self.pool.give_back(rows.data)

    def release_after_pass(self, rows: Rows) -> None:
        self._lent.append(rows.data)

    def copy(
        self, x: Rows, out: Rows, bias: np.ndarray = NOTHING, factors: np.ndarray = NOTHING
    ) -> Rows:
        """out = (x + bias) * factors, with a factor for each node."""
        self.add(combine, x, NO_ROWS, bias, factors, out)
        return out

    def as_type(self, x: Rows, dtype: DTypeLike) -> Rows:
        return x if x.data.dtype == dtype else self.copy(x, self.tile(x.width, dtype))

    def run(self) -> None:
        """What has been added so far, once."""
        self.finish()
        run(self.calls)
        self.calls.clear()
