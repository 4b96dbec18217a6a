"""The graph as the sparse products read it: whole, cut down to the training nodes, or in blocks."""

import functools
from typing import Literal

import numpy as np

from gcnbench.fused.tiled.program import Program
from gcnbench.fused.workspace import Workspace
from gcnbench.kernels.cpu.blocks import column_blocks
from gcnbench.kernels.cpu.sparse import Sparse
from gcnbench.kernels.cpu.steps.gather import gather
from gcnbench.kernels.cpu.steps.tiles import NOTHING, Rows, lanes_of
from gcnbench.training.problem import Problem

Part = Literal["all", "to training", "from training"]

BLOCK_SHIFT, PANEL = 15, 64  # 2^15 rows of 64 columns take 8 MiB of the level-3 cache
CACHE_BYTES = 2**23  # a smaller array is gathered from the cache as it is
FEWEST_PER_BLOCK = 8  # entries of a row; with fewer, carrying the sums costs more than it saves
MOST_TRAINING = 0.9  # of the nodes; with more, a copy of their edges saves too little
UNBLOCKED = 31


class Adjacency:
    def __init__(self, space: Workspace, problem: Problem) -> None:
        self.space, self.training = space, problem.train_mask[space.order]
        self.size = size = problem.stands_for or (space.nodes, problem.graph.edges)
        # A check's small graph gets small blocks, so that it has several.
        small = max(space.nodes.bit_length() - 2, 1)
        self.shift = BLOCK_SHIFT if size[0] == space.nodes else min(BLOCK_SHIFT, small)
        self._blocks = functools.cache(self._cut)

    def matrix(self, part: Part) -> Sparse:
        return self.blocks(part, UNBLOCKED)[0]

    def blocks(self, part: Part, shift: int) -> list[Sparse]:
        return self._blocks(part if self.training.mean() <= MOST_TRAINING else "all", shift)

    def _cut(self, part: Part, shift: int) -> list[Sparse]:
        space, every = self.space, np.ones_like(self.training)
        if (part, shift) == ("all", UNBLOCKED):
            return [space.matrix]
        rows = self.training if part == "to training" else every
        columns = self.training if part == "from training" else every
        return column_blocks(space.matrix, rows, columns, shift, space.threads)

    def multiply(
        self, program: Program, x: Rows, loop: float, factors: np.ndarray, part: Part,
        out: Rows | None = None,
    ) -> Rows:  # fmt: skip
        """((A + loop I) @ x) * factors, in a new pass: in `out`, or else in a tile."""
        program.barrier()
        if not self.in_blocks(x, part):
            out = out or program.tile(x.width)
            program.add(gather, self.matrix(part), x, x, loop, factors, out, lanes_of(x.width))
            return out
        whole = out or program.take(x.width)
        for first in range(0, x.width, PANEL):
            panel, target = x.columns(first, PANEL), whole.columns(first, PANEL)
            self._multiply_panel(program, panel, loop, factors, part, target)
        if out:
            return out
        program.release_after_pass(whole)
        return program.copy(whole, program.tile(whole.width))

    def in_blocks(self, x: Rows, part: Part) -> bool:
        nodes, edges = self.size
        share = self.training.mean() if part == "from training" else 1
        per_block = 2 * edges * share / nodes / ((nodes >> BLOCK_SHIFT) + 1)
        return nodes * x.width * x.data.itemsize > CACHE_BYTES and per_block >= FEWEST_PER_BLOCK

    def _multiply_panel(
        self, program: Program, x: Rows, loop: float, factors: np.ndarray, part: Part, out: Rows
    ) -> None:
        # The sums pass from block to block in float32, and in order only if `out` is one panel.
        in_place = out.data.dtype == np.float32 and out.stride == out.width
        sums = out if in_place else program.take(x.width, np.float32)
        borrowed = [] if in_place else [sums]
        if x.stride > x.width:  # strided rows would use only some of the cache's sets
            borrowed.append(x := program.copy(x, program.take(x.width)))
            program.barrier()
        blocks, own = self.blocks(part, self.shift), (x, loop)
        for number, block in enumerate(blocks):
            senders = x._replace(data=x.data[(number << self.shift) * x.stride :])
            result = (factors, out) if number == len(blocks) - 1 else (NOTHING, sums)
            program.add(gather, block, senders, *own, *result, lanes_of(x.width))
            program.barrier()
            own = sums, 1.0
        for rows in borrowed:
            program.release(rows)
