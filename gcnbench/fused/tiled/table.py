"""A row for each node that outlives its pass, stored as panels of columns.

A gather reads one panel at a time, which can stay in the cache. Panels of equal width also fit
any later table, so a product can overwrite its own input, panel by panel.
"""

from dataclasses import dataclass

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import Static
from gcnbench.fused.kernels.cpu.features import register_lanes
from gcnbench.fused.kernels.cpu.steps.elementwise import copy_panel
from gcnbench.fused.kernels.cpu.steps.tiles import NOTHING, Rows
from gcnbench.fused.tiled.program import Program


@dataclass
class Table:
    panels: list[Rows]

    @classmethod
    def of(cls, program: Program, x: Rows, factors: np.ndarray = NOTHING) -> "Table":
        """Keep a tile, times a factor for each node."""
        parts = x.panels(program.panel)
        table = cls([program.take(part.width) for part in parts])
        table._copy(program, parts, factors, table.panels)
        return table

    def read(self, program: Program) -> Rows:
        """Its rows in this pass, which must not be written."""
        return self.panels[0] if len(self.panels) == 1 else self.copy(program)

    def copy(self, program: Program, factors: np.ndarray = NOTHING) -> Rows:
        tile = program.tile(sum(panel.width for panel in self.panels))
        self._copy(program, self.panels, factors, tile.panels(program.panel))
        return tile

    def _copy(
        self, program: Program, sources: list[Rows], factors: np.ndarray, targets: list[Rows]
    ) -> None:
        following = *self.panels[1:], self.panels[-1]
        for x, out, later in zip(sources, targets, following, strict=True):
            if x.width > register_lanes():
                program.copy(x, out, factors=factors)
            else:  # so short a run of memory ends before the CPU would have fetched ahead
                program.add(copy_panel, x, factors, out, later, Static(x.width))

    def release(self, program: Program) -> None:
        for panel in self.panels:
            program.release(panel)
