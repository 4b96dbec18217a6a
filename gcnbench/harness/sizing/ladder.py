"""Run ever larger probes, for as long as the time and this machine's memory last."""

import math
import time
from dataclasses import dataclass, field

from gcnbench.harness.runner.session import Session
from gcnbench.harness.sizing.cutoff import within
from gcnbench.harness.sizing.probes import Probes
from gcnbench.results.analysis.cost_model import (
    CostModel,
    Costs,
    Stalls,
    as_measured,
    share_of_limit,
)
from gcnbench.results.analysis.points import Point
from gcnbench.results.record import Result
from gcnbench.training.loop import MIN_EPOCHS

FEWEST_PROBES, FITTED_PROBES = 2, 3  # that give an answer, and the most that it is fitted to
LONGEST_STEP = 3  # three halvings are 8 times the nodes
FIRST_BYTES, FEWEST_NODES = 2**27, 256  # the rows that the first probe's products read
SLOWING = 1.3  # a larger graph takes more time per node
MOST_OF_THE_LIMIT = 0.8


@dataclass
class Ladder:
    probes: Probes
    session: Session
    label: str
    cutoff: float = math.inf  # on `time.monotonic`: a probe that still runs then is ended
    rungs: dict[int, Point] = field(default_factory=dict)  # by halvings; the smallest graph first
    failure: Result | None = None  # of the probe that ended it

    def climb(self, deadline: float) -> None:
        """Past the fewest, it starts only probes that should end by `deadline`. A later call goes
        on from where this one stopped."""
        while (halvings := self._next(deadline - time.monotonic())) is not None:
            if not (point := self.measure(self.probes, halvings)):
                return
            if point.failure:
                self.failure = point.failure
            else:
                self.rungs[halvings] = point

    def measure(self, probes: Probes, halvings: int, change: str = "") -> Point | None:
        """None if the cut-off came first."""
        nodes, edges = probes.size(halvings)
        label = f"[probe] {self.label} {nodes:>11,} nodes {edges:>13,} edges {change}".rstrip()
        repeats = range(self.session.settings.repeats)
        return within(
            self.cutoff - time.monotonic(),
            lambda: Point([self.session.run(probes.at(halvings), n, label) for n in repeats], {}),
        )

    def costs(self, stalls: Stalls | None = None) -> Costs | None:
        """The target's, or None while there are too few probes."""
        if 0 in self.rungs:
            return as_measured(self.rungs[0])
        if len(self.rungs) < FEWEST_PROBES:
            return None
        model = CostModel(list(self.rungs.values())[-FITTED_PROBES:], scaled=True)
        return model.costs(*self.probes.size(0), stalls)

    def seconds(self, halvings: int) -> float:
        """What a probe would take, from the largest that has run."""
        epochs = self.probes.target.case.train.warmup + MIN_EPOCHS
        works = {k: _work(point.first, epochs) for k, point in self.rungs.items()}
        starts = [(p.first.wall_seconds or 0) - works[k] for k, p in self.rungs.items()]
        top = min(self.rungs)
        growth = self._growth(halvings)
        making = (self.rungs[top].first.graph_seconds or 0) * (growth > 1)
        each = max(min(starts), 0) + works[top] * growth * (SLOWING if growth > 1 else 1)
        return each * self.session.settings.repeats + making * growth * SLOWING

    def _growth(self, halvings: int) -> float:
        sizes = zip(self.probes.size(halvings), self.probes.size(min(self.rungs)), strict=True)
        return max(larger / max(measured, 1) for larger, measured in sizes)

    def _next(self, seconds: float) -> int | None:
        if self.failure or 0 in self.rungs:
            return None
        if not self.rungs:
            return self._first()
        top = min(self.rungs)
        possible = [k for k in range(top) if self._has_room(k)]
        largest = next((k for k in possible if self.seconds(k) <= seconds), None)
        if largest is None:
            return top - 1 if possible and len(self.rungs) < FEWEST_PROBES else None
        if largest and len(self.rungs) < FITTED_PROBES - 1:  # leave room for the last
            largest = min(largest + 2, top - 1)
        return max(largest, top - LONGEST_STEP)

    def _first(self) -> int:
        """Small, but large enough that the allocator's noise does not drown its peak."""
        case = self.probes.target.case
        row = 4 * max(case.model.hidden, round(case.graph.features * case.graph.feature_density))
        halvings = 0
        while case.graph.nodes >> halvings + 1 >= FEWEST_NODES:
            nodes, edges = self.probes.size(halvings)
            if row * (4 * nodes + 2 * edges) <= FIRST_BYTES:
                break
            halvings += 1
        return halvings

    def _has_room(self, halvings: int) -> bool:
        share = share_of_limit(self.rungs[min(self.rungs)].first)
        return share * self._growth(halvings) <= MOST_OF_THE_LIMIT


def _work(result: Result, epochs: int) -> float:
    """The seconds of a probe that grow with its graph."""
    return (result.setup_seconds or 0) + epochs * (result.epoch_mean_seconds or 0)
