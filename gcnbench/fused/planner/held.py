"""The arrays that all programs of a plan share, of which the graph's are here."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from gcnbench.fused.adjacency import UNBLOCKED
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
        self.nodes = Given("nodes")  # `sizes` may have more, so that one plan serves several graphs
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
        transposed = transposed and self.sizes.directed
        graph = Derived(attrgetter("transposed"), self.graph) if transposed else self.graph
        if (part, shift) == ("all", UNBLOCKED):
            return [Derived(attrgetter("whole"), graph)]

        def cut() -> Array:
            labels, share = (None, 1) if part == "all" else (self.labels, self.sizes.train_share)
            name = "edges" if part == "all" else f"edges {part} nodes"
            size = self._matrix_bytes(count, 2 if shift <= 16 else 4, share)
            contents = Derived(lambda own, labels: own.blocks(part, shift, labels), graph, labels)
            return Array(
                name if count == 1 else f"{name} in blocks", (size,), np.uint8, "held", contents
            )

        blocks = self.once((part, transposed, shift), cut)
        return [blocks[k] for k in range(count)]

    def _matrix_bytes(self, blocks: int, index_bytes: int, share: float) -> int:
        entries = round(2 * self.sizes.edges * share)
        return 8 * blocks * self.sizes.nodes + entries * (index_bytes + 4 * self.sizes.weighted)
