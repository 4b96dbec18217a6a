"""The arrays that all programs of a plan share, of which the graph's are here."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from gcnbench.fused.adjacency import UNBLOCKED, Adjacency
from gcnbench.fused.kernels.cpu.steps.dropout import NO_DROPOUT, Dropout, dropout_of
from gcnbench.fused.kernels.cpu.steps.passes import schedule_of
from gcnbench.fused.kernels.cpu.steps.tiles import TILE
from gcnbench.fused.planner.sizes import Part, Sizes
from gcnbench.fused.planner.symbols import Array, Derived, Given, Symbol

T = TypeVar("T")


class Held:
    def __init__(self, sizes: Sizes, panel: int | None) -> None:
        self.sizes, self.panel = sizes, panel  # `panel` is the columns of a table's panel
        self.made: dict[Hashable, Any] = {}
        nodes = sizes.nodes
        self.graph = Array(
            "graph", (self._matrix_bytes(1, 4, 1),), np.uint8, contents=Given("graph")
        )
        self.order = Array("order of the nodes", (nodes,), np.int32, contents=Given("order"))
        self.labels = Array("labels", (nodes,), np.int32, contents=Given("labels", taken=True))
        self.schedule = self.schedule_over(self.edges("all"), nodes)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self.made:
            self.made[key] = make()
        made: T = self.made[key]
        return made

    def schedule_over(self, matrix: Symbol, rows: int) -> Array:
        tiles = Derived(lambda own, n: schedule_of(own.indptr, n), matrix, self.sizes.threads)
        return Array("tiles of each thread", (-(-rows // TILE), 2), np.int64, contents=tiles)

    def dropout(self, mask: int | None) -> Dropout:
        return NO_DROPOUT if mask is None else dropout_of(self.sizes.dropout, Given("keys")[mask])

    def edges(self, part: Part, transposed: bool = False) -> Symbol:
        return self.blocks(part, transposed, UNBLOCKED)[0]

    def blocks(self, part: Part, transposed: bool, shift: int) -> list[Symbol]:
        """A matrix for every 2^shift senders."""
        count = (self.sizes.nodes - 1 >> shift) + 1
        labels = None if part == "all" else self.labels
        blocks: Symbol = Derived(Adjacency.blocks, self.graph, part, transposed, shift, labels)
        if (part, shift) != ("all", UNBLOCKED):
            share = 1 if part == "all" else self.sizes.train_share
            size = self._matrix_bytes(count, 2 if shift <= 16 else 4, share)
            name = "edges" + f" {part} nodes" * (part != "all") + " in blocks" * (count > 1)
            # A graph that is undirected has one copy for both directions.
            copy = self.once(name, lambda: Array(name, (size,), np.uint8, contents=Given("graph")))
            blocks = Derived(Adjacency.blocks, copy, part, transposed, shift, labels)
        return [blocks[k] for k in range(count)]

    def _matrix_bytes(self, blocks: int, index_bytes: int, share: float) -> int:
        entries = round(2 * self.sizes.edges * share)
        return 8 * blocks * self.sizes.nodes + entries * (index_bytes + 4 * self.sizes.weighted)
