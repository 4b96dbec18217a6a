"""All that the planner knows of the data and the machine, and how it fits gathers to the cache."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from gcnbench.base.arrays import CACHE_LINE
from gcnbench.fused.kernels.cpu.bfloat16 import has_instructions
from gcnbench.fused.kernels.cpu.features import has_feature
from gcnbench.fused.kernels.cpu.steps import amx

Part = Literal["all", "to training", "from training"]  # of the edges

PANEL_BYTES = 12 * 2**20  # of the level-3 cache
BLOCK_SHIFT, BLOCK_COLUMNS, BLOCK_BYTES = 15, 64, 2**23  # 2^15 rows of 64 columns take 8 MiB
FEWEST_PER_BLOCK = 8  # entries of a row; with fewer, carrying the sums costs more than it saves
MOST_TRAINING = 0.92  # of the nodes; with more, a copy of their edges saves too little


def pairs_are_faster() -> bool:
    """Intel's vector instruction for them is slower than float32. Only AMD's CPUs have SSE4a."""
    return has_instructions() and (amx.is_usable() or has_feature("sse4a"))


@dataclass(frozen=True)
class Sizes:
    nodes: int
    edges: int  # undirected
    threads: int = 1
    precision: str = "float32"
    dropout: float = 0.0
    train_share: float = 1.0
    weighted: bool = False
    stands_for: tuple[int, int] | None = None  # the nodes and edges to make every choice for
    directed: bool = False
    has_blocks: bool = True

    @property
    def storage(self) -> Any:
        """Of tables. An array of uint16 holds bfloat16."""
        return np.uint16 if self.precision == "bfloat16" else np.float32

    @property
    def in_pairs(self) -> bool:
        """Whether dense products run on the CPU's bfloat16 instructions."""
        return self.precision == "bfloat16" and pairs_are_faster()

    @property
    def node_weight(self) -> float:
        """Of a training node in the loss."""
        return 1 / max(round(self.train_share * self.nodes), 1)

    @property
    def planned(self) -> tuple[int, int]:
        return self.stands_for or (self.nodes, self.edges)

    @property
    def block_shift(self) -> int:
        """A check's small graph gets small blocks, so that it has several."""
        small = max(self.nodes.bit_length() - 2, 1)
        return BLOCK_SHIFT if self.planned[0] == self.nodes else min(BLOCK_SHIFT, small)

    def part(self, for_loss: bool, transposed: bool) -> Part:
        if not for_loss or self.train_share > MOST_TRAINING:
            return "all"
        return "from training" if transposed else "to training"

    def panel(self, widest: int) -> int | None:
        """The columns to gather at a time, or None for whole rows.

        Panels cost two copies, which rows of two cache lines do not earn back.
        """
        if self._is_dense("all"):
            return BLOCK_COLUMNS
        lines = PANEL_BYTES // (self.planned[0] * CACHE_LINE)
        columns = CACHE_LINE // np.dtype(self.storage).itemsize
        return columns << lines.bit_length() - 1 if lines and widest > 2 * columns else None

    def in_blocks(self, row_bytes: int, part: Part) -> bool:
        return self.planned[0] * row_bytes > BLOCK_BYTES and self._is_dense(part)

    def _is_dense(self, part: Part) -> bool:
        """Whether there are several blocks, and a row has enough entries in each."""
        nodes, edges = self.planned
        share = self.train_share if part == "from training" else 1
        blocks = (nodes >> BLOCK_SHIFT) + 1
        dense = blocks > 1 and 2 * edges * share / nodes / blocks >= FEWEST_PER_BLOCK
        return dense and self.has_blocks
