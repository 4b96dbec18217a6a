"""Close in on the largest graph that fits, in few probes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from gcnbench.results.analysis.cost_model import CostModel, share_of_limit
from gcnbench.results.analysis.points import Point

TOLERANCE = 0.05
# Aim this far to either side of the estimate: if it is good, two probes close the bracket.
AIM = 0.02
MOST_GROWTH, BLIND_SHRINK = 40, 8
MOST_SURPRISES = 3


@dataclass
class Bracket:
    """The memory of the probes that fit picks the next probe; only probes move the ends."""

    edges: Callable[[int], int]  # given the nodes
    least: int
    most: int
    fitting: list[Point] = field(default_factory=list)
    smallest_oom: int | None = None
    _misses: int = 0  # probes in a row that ran out
    _hits: int = 0  # probes in a row that fit, once some probe has run out

    @property
    def largest_ok(self) -> int | None:
        return self.fitting[-1].first.nodes if self.fitting else None

    def fits(self, probe: Point) -> None:
        self.fitting.append(probe)
        self._misses, self._hits = 0, self._hits + (self.smallest_oom is not None)

    def runs_out(self, nodes: int) -> None:
        self.smallest_oom = nodes
        self._misses, self._hits = self._misses + 1, 0

    def next_probe(self) -> int | None:
        """None once the bracket is tight, or has reached the smallest or largest graph."""
        low, high = self.largest_ok, self.smallest_oom
        if low is None:
            assert high is not None, "the first probe is the caller's choice"
            return max(self.least, high // BLIND_SHRINK) if high > self.least else None
        closing = max(low + 1, math.floor(low * (1 + TOLERANCE)))
        if low >= self.most or (high is not None and high <= closing):
            return None
        # Memory that is not linear after all, or noisy, must not cost a probe per percent.
        if high is not None and max(self._misses, self._hits) >= MOST_SURPRISES:
            return self._middle(low, high)
        guess = self._estimate() * (1 - AIM)
        if high is None:
            return min(max(round(guess), closing), low * MOST_GROWTH, self.most)
        if guess >= high:  # the estimate is known to be too high, but is rarely far off
            guess = max(self._middle(low, high), high / (1 + TOLERANCE) ** (3**self._misses))
        return min(max(round(guess), closing), math.ceil(high / (1 + TOLERANCE)), high - 1)

    @staticmethod
    def _middle(low: int, high: int) -> int:
        return min(max(round(math.sqrt(low * high)), low + 1), high - 1)

    def _estimate(self) -> int:
        """Where the largest probe's share of the limit, grown as the model says, is all of it."""
        from scipy.optimize import brentq  # slow to import, and only a search needs it

        largest = self.fitting[-1]
        start = largest.first.nodes
        end = min(2 * MOST_GROWTH * start, self.most)
        if not (share := max(map(share_of_limit, largest.results))) or not min(largest.peaks):
            return end
        # A probe with almost the same peak would only add its noise to the slope.
        smaller = [probe for probe in self.fitting if 0 < 2 * min(probe.peaks) < min(largest.peaks)]
        model = CostModel([*smaller, largest])

        def peak(nodes: float) -> float:
            size = round(nodes), self.edges(round(nodes))
            return model.peak(*size).value if smaller else model.peak_at_most(*size)

        limit = peak(start) / min(share, 1)
        if peak(end) <= limit:
            return end
        return round(brentq(lambda nodes: peak(nodes) - limit, start, end, xtol=0.5, rtol=1e-3))
