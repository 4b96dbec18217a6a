"""The graph as the sparse products read it: whole, cut down to the training nodes, or in blocks."""

from typing import Literal

import numpy as np

from gcnbench.base.arrays import CACHE_LINE
from gcnbench.fused.kernels import forked
from gcnbench.fused.kernels.cpu.blocks import column_blocks
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.kernels.cpu.steps.gather import gather
from gcnbench.fused.kernels.cpu.steps.tiles import NOTHING, Rows, lanes_of
from gcnbench.fused.tiled.program import Program
from gcnbench.fused.workspace import Workspace
from gcnbench.training.problem import Problem

Part = Literal["all", "to training", "from training"]

PANEL_BYTES = 12 * 2**20  # of the level-3 cache
BLOCK_SHIFT, BLOCK_COLUMNS, BLOCK_BYTES = 15, 64, 2**23  # 2^15 rows of 64 columns take 8 MiB
FEWEST_PER_BLOCK = 8  # entries of a row; with fewer, carrying the sums costs more than it saves
MOST_TRAINING = 0.9  # of the nodes; with more, a copy of their edges saves too little
UNBLOCKED = 31


class Adjacency:
    """A square matrix. `size` is the nodes and undirected edges to plan the cache's use for."""

    def __init__(
        self, whole: Sparse, threads: int, training: np.ndarray, size: tuple[int, int]
    ) -> None:
        self.whole, self.threads, self.training, self.size = whole, threads, training, size
        self.nodes = len(training)
        # A check's small graph gets small blocks, so that it has several.
        small = max(self.nodes.bit_length() - 2, 1)
        self.shift = BLOCK_SHIFT if size[0] == self.nodes else min(BLOCK_SHIFT, small)
        self._blocks: dict[tuple[Part, int], list[Sparse]] = {("all", UNBLOCKED): [whole]}

    @staticmethod
    def of(space: Workspace, problem: Problem) -> "Adjacency":
        size = problem.stands_for or (space.nodes, problem.graph.edges)
        return Adjacency(space.matrix, space.threads, problem.train_mask[space.order], size)

    @property
    def transposed(self) -> "Adjacency":
        """Itself, since a problem's graph is undirected."""
        return self

    def matrix(self, part: Part) -> Sparse:
        return self.blocks(part, UNBLOCKED)[0]

    def blocks(self, part: Part, shift: int) -> list[Sparse]:
        if part != "all" and self.training.mean() > MOST_TRAINING:
            part = "all"
        if (part, shift) not in self._blocks:
            self._blocks[part, shift] = self._cut(part, shift)
        return self._blocks[part, shift]

    def _cut(self, part: Part, shift: int) -> list[Sparse]:
        every = np.ones_like(self.training)
        rows = self.training if part == "to training" else every
        columns = self.training if part == "from training" else every
        return column_blocks(self.whole, rows, columns, shift, self.threads)

    def panel(self, itemsize: int) -> int | None:
        """The columns to gather at a time, or None if not even a cache line of each row fits."""
        if self._is_dense("all"):
            return BLOCK_COLUMNS
        lines = PANEL_BYTES // (self.size[0] * CACHE_LINE)
        return CACHE_LINE // itemsize << lines.bit_length() - 1 if lines else None

    def in_blocks(self, x: Rows, part: Part) -> bool:
        return self.size[0] * x.width * x.data.itemsize > BLOCK_BYTES and self._is_dense(part)

    def _is_dense(self, part: Part) -> bool:
        """Whether there are several blocks, and a row has enough entries in each."""
        nodes, edges = self.size
        share = self.training.mean() if part == "from training" else 1
        blocks = (nodes >> BLOCK_SHIFT) + 1
        dense = blocks > 1 and 2 * edges * share / nodes / blocks >= FEWEST_PER_BLOCK
        return bool(dense) and not forked()  # cutting the blocks takes Numba's threads

    def multiply(
        self, program: Program, x: Rows, loop: float, factors: np.ndarray, part: Part, out: Rows
    ) -> None:
        """out = ((A + loop I) @ x) * factors. Unless `in_blocks`, it is one step of this pass."""
        if not self.in_blocks(x, part):
            program.add(gather, self.matrix(part), x, x, loop, factors, out, lanes_of(x.width))
            return
        # The sums pass from block to block in float32, and in order only if `out` is one panel.
        in_place = out.data.dtype == np.float32 and out.stride == out.width
        sums = out if in_place else program.take(x.width, np.float32)
        blocks, own = self.blocks(part, self.shift), (x, loop)
        for number, block in enumerate(blocks):
            senders = x._replace(data=x.data[(number << self.shift) * x.stride :])
            result = (factors, out) if number == len(blocks) - 1 else (NOTHING, sums)
            program.add(gather, block, senders, *own, *result, lanes_of(x.width))
            program.barrier()
            own = sums, 1.0
        if not in_place:
            program.release(sums)
