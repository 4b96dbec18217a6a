"""The loss, whose tile is its gradient."""

from dataclasses import dataclass

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import Static
from gcnbench.fused.kernels.cpu.layout import RUN
from gcnbench.fused.kernels.cpu.steps.loss import cross_entropy, cross_entropy_of_few
from gcnbench.fused.kernels.cpu.steps.tiles import Rows
from gcnbench.fused.planner.nodes.sums import collect
from gcnbench.fused.planner.scheduler import Node, Scheduler
from gcnbench.fused.planner.symbols import Array

FEW_CLASSES = 4


@dataclass(frozen=True, eq=False)
class CrossEntropy(Node):
    """Its mean over the training nodes."""

    def make(self, s: Scheduler) -> Rows:
        tile, node_weight = s.writable(self.inputs[0], self), s.sizes.node_weight
        losses = Array("loss of each thread", (s.sizes.threads,), np.float64)
        targets = s.held.labels, node_weight
        if self.width <= FEW_CLASSES:
            scratch = s.scratch(RUN * (self.width + 1), rows=1)
            s.add(cross_entropy_of_few, tile, *targets, scratch, losses, Static(self.width))
        else:
            padding = np.where(np.arange(tile.width) < self.width, 0, -np.inf).astype(np.float32)
            s.add(cross_entropy, tile, self.width, padding, *targets, losses)
        s.results["loss"] = loss = Array("loss", (1,), np.float64)
        s.after_pass(_to_loss, losses, node_weight, loss)
        s.end_part("forward")
        return tile


def _to_loss(losses: np.ndarray, node_weight: float, loss: np.ndarray) -> None:
    loss[0] = collect(losses) * node_weight
