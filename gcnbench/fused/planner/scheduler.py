"""Splits nodes into passes, and decides what outlives one.

A node's tile is made in the pass that first asks for it. When a later pass asks again, a cheap
node is made again from its inputs. Any other is kept: the steps that store it join the pass that
made it, which is possible because nothing has run yet.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import Static
from gcnbench.fused.kernels.cpu.features import register_lanes
from gcnbench.fused.kernels.cpu.steps.elementwise import combine, copy_panel
from gcnbench.fused.kernels.cpu.steps.tiles import (
    NO_ROWS,
    NOTHING,
    TILE,
    Rows,
    padded,
    per_node,
    per_thread,
    spread,
    stored,
)
from gcnbench.fused.kernels.cpu.vector_type import PIECE
from gcnbench.fused.planner.held import Held
from gcnbench.fused.planner.program import Call, Pass, Program, Step, call
from gcnbench.fused.planner.symbols import Array, Symbol, arrays_in
from gcnbench.models.operations import Value, ordered

SPARE_ROWS = 16  # products in bfloat16 read a whole last block

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Node(Value):
    @property
    def is_cheap(self) -> bool:
        """Whether making it again beats reading it from memory."""
        return False

    @property
    def is_fixed(self) -> bool:
        """Whether it is the same in every epoch."""
        return False

    @property
    def local(self) -> tuple["Node", ...]:
        """The inputs whose tiles `make` reads."""
        return self.inputs

    def nonzeros(self, dropout: float) -> float:
        """The share of its values that can be expected not to be zero."""
        return 1.0

    def multiplies(self, x: "Node") -> bool:
        """Whether it reads that input only as a factor of dense products, if at all."""
        return x not in self.local

    def prepare(self, s: "Scheduler") -> None:
        """Add what has to be finished for all rows before any tile of this. It may end passes."""

    def make(self, s: "Scheduler") -> Rows:
        """Add the steps that make its tile, within the current pass."""
        raise NotImplementedError


class Table(NamedTuple):
    """A row for each node that outlives its pass, as panels of columns.

    A gather reads one panel at a time, which can stay in the cache. Panels of equal width also fit
    any later table, so a product can take the place of its own input, panel by panel.
    """

    panels: list[Rows]
    unscaling: Any = NOTHING  # a factor for each node that gives the value back


class Scheduler:
    """`remade` are further nodes that are never kept. In a program that `resumes`, the data holds
    what the forward pass found of all the rows together."""

    def __init__(self, held: Held, remade: Collection[Node] = (), resumes: bool = False) -> None:
        self.held, self.sizes, self.remade, self.resumes = held, held.sizes, remade, resumes
        self.results: dict[str, Symbol] = {}
        self.for_backward: list[Symbol] = []  # what a program that resumes must be given
        self.made: dict[Hashable, Any] = {}  # what nodes leave for one another, in any pass
        self._items: list[tuple[list[list[Step]], Symbol] | Call] = []
        self._steps: list[list[Step]] = [[]]  # in runs, so that a step can join an earlier one
        self._after: list[Call] = []
        self._last: list[Callable[[], None]] = []
        self._in_pass: dict[Hashable, Any] = {}
        self._origins: dict[Node, tuple[Rows, list[Step]]] = {}
        self._tables: dict[Node, Table] = {}
        self._prepared: set[Node] = set()
        self._readers: dict[Node, set[Node]] = defaultdict(set)
        self._times: Counter[Node] = Counter()  # that each was made
        self._ends: dict[str, int] = {}
        self._ending: str | None = None

    def schedule(self, effects: Sequence[Node]) -> None:
        """Add them in this order, with all that they read."""
        for node in ordered(effects):
            for x in node.inputs:
                self._readers[x].add(node)
        for effect in effects:
            for node in ordered([effect], lambda x: () if x in self._prepared else x.inputs):
                if node not in self._prepared:
                    self._prepared.add(node)
                    node.prepare(self)
            self.tile(effect)

    def finish(self, part: str) -> Program:
        """`part` names what follows the last `end_part`."""
        self.barrier()
        while self._last:
            self._last.pop(0)()
        items = [
            item if isinstance(item, Call) else Pass([s for run in item[0] for s in run], item[1])
            for item in self._items
        ]
        ends = self._ends | {part: len(items)}
        spans = zip(ends, pairwise([0, *ends.values()]), strict=True)
        return Program({name: items[first:last] for name, (first, last) in spans}, self.results)

    def was_remade(self, node: Node) -> bool:
        return self._times[node] > 1

    def is_only_paired(self, node: Node) -> bool:
        """Whether all its readers round it to bfloat16 anyway."""
        return self.sizes.in_pairs and all(own.multiplies(node) for own in self._readers[node])

    # Passes

    def add(self, step: Callable[..., None], *arguments: Any, gathers: Iterable[Any] = ()) -> None:
        self._steps[-1].append(Step(step, arguments, tuple(gathers)))

    def barrier(self, schedule: Symbol | None = None) -> None:
        """End the pass. It runs over the nodes, unless `schedule` has other rows."""
        if any(self._steps):
            self._items.append((self._steps, schedule or self.held.schedule))
        self._items += self._after
        if self._ending:
            self._ends[self._ending] = len(self._items)
        self._steps, self._after, self._in_pass, self._ending = [[]], [], {}, None

    def before_pass(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._items.append(call(function, *arguments))

    def after_pass(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._after.append(call(function, *arguments))

    def end_part(self, name: str) -> None:
        """It ends with the current pass."""
        self._ending = name

    def at_last(self, add_passes: Callable[[], None]) -> None:
        self._last.append(add_passes)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returned in this pass, if it was called already."""
        if key not in self._in_pass:
            self._in_pass[key] = make()
        made: T = self._in_pass[key]
        return made

    # Tiles

    def tile(self, node: Node) -> Rows:
        """Its rows in this pass, which must not be written."""
        for missing in ordered([node], lambda x: () if self._exists(x) else x.local):
            if not self._exists(missing):
                self._in_pass[missing] = self._make(missing)
            elif missing not in self._in_pass:
                self._in_pass[missing] = self._read(missing)
        tile: Rows = self._in_pass[node]
        return tile

    def writable(self, node: Node, reader: Node) -> Rows:
        """Its own tile if no other reader is waiting, and otherwise a copy. Always float32."""
        tile = self.tile(node)
        others = (own for own in self._readers[node] if own is not reader)
        alone = all(map(self._is_made, others)) and reader.inputs.count(node) == 1
        if not (alone and _life(tile) == "tile" and tile.data.dtype == np.float32):
            return self.copy(tile, self.scratch(tile.width))
        return self._in_pass.pop(node)

    def scratch(self, width: int, dtype: Any = np.float32, rows: int = TILE) -> Rows:
        shape = self.sizes.threads, rows, spread(width)
        return per_thread(Array("tile", shape, dtype, "tile")).columns(0, width)

    def copy(self, x: Rows, out: Rows, bias: Any = NOTHING, factors: Any = NOTHING) -> Rows:
        """out = (x + bias) * factors, with a factor for each node."""
        self.add(combine, x, 1.0, NO_ROWS, bias, factors, out)
        return out

    def as_type(self, x: Rows, dtype: Any) -> Rows:
        return x if x.data.dtype == dtype else self.copy(x, self.scratch(x.width, dtype))

    def _exists(self, node: Node) -> bool:
        kept = self._is_made(node) and not (node.is_cheap or node in self.remade)
        return kept or node in self._in_pass

    def _is_made(self, node: Node) -> bool:
        return node in self._origins or node in self._tables

    def _make(self, node: Node) -> Rows:
        tile = node.make(self)
        self._origins[node] = tile, self._steps[-1]
        self._steps.append([])
        self._times[node] += 1
        return tile

    def _read(self, node: Node) -> Rows:
        if node not in self._tables:
            tile, steps = self._origins[node]
            if _life(tile) == "held":
                return tile
            # What follows a gather takes the place of its panels. One array is quicker to read.
            whole = bool(node.inputs) and all(x.is_fixed for x in node.inputs)
            self._tables[node] = table = Table(self._panels(node, whole))
            steps += _copies(tile.panels(table.panels[0].width), NOTHING, table.panels)
        return self.read(self._tables[node])

    # Tables

    def table(self, name: str, width: int, dtype: Any = None) -> Rows:
        """A row for each node, in the precision of activations unless `dtype` is given."""
        shape = self.sizes.nodes + SPARE_ROWS, width
        return per_node(Array(name, shape, dtype or self.sizes.storage, "table"))

    def keep(self, node: Node, table: Table) -> None:
        """For a node that is made without a tile."""
        self._tables[node] = table

    def send(self, node: Node, factors: Any = NOTHING, unscaling: Any = NOTHING) -> Table:
        """Its rows times the factors, for a later pass to gather."""
        if factors is NOTHING and (kept := self._tables.get(node)) and kept.unscaling is NOTHING:
            return kept
        tile = self.tile(node)
        if factors is NOTHING and _life(tile) == "held" and len(tile.panels(self.held.panel)) == 1:
            return Table([tile])
        table = Table(self._panels(node), unscaling)
        self._steps[-1] += _copies(tile.panels(table.panels[0].width), factors, table.panels)
        self._tables.setdefault(node, table)
        return table

    def read(self, table: Table) -> Rows:
        (first, *others), unscaling = table
        if not others and first.width >= PIECE and unscaling is NOTHING:
            return first
        tile = self.scratch(padded(sum(panel.width for panel in table.panels)))
        targets = tile.panels(padded(first.width))
        self._steps[-1] += _copies(table.panels, unscaling, targets, reading=True)
        return tile

    def _panels(self, node: Node, whole: bool = False) -> list[Rows]:
        width = stored(node.width)
        step = width if whole else self.held.panel or width
        return [self.table(node.name, min(step, width - first)) for first in range(0, width, step)]


def _life(rows: Rows) -> str:
    return next(arrays_in(rows)).life


def _copies(
    sources: list[Rows], factors: Any, targets: list[Rows], reading: bool = False
) -> list[Step]:
    """Each also fetches the part of the table that is copied next."""
    panels = sources if reading else targets
    next_tile = panels[0]._replace(data=panels[0].data[TILE * panels[0].stride :])
    steps = []
    for x, out, later in zip(sources, targets, [*panels[1:], next_tile], strict=False):
        if (width := min(x.width, out.width)) > register_lanes():
            steps.append(Step(combine, (x, 1.0, NO_ROWS, NOTHING, factors, out)))
        else:  # so short a run of memory ends before the CPU would have fetched ahead
            steps.append(Step(copy_panel, (x, factors, out, later, Static(width))))
    return steps
