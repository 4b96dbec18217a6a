"""Close in on the largest graph that fits, in few probes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

TOLERANCE = 0.05
# Aim this far to either side of the estimate: if it is good, two probes close the bracket.
AIM = 0.02
MOST_GROWTH, BLIND_SHRINK = 40, 8
MOST_SURPRISES = 3


@dataclass
class Bracket:
    """The memory of the probes that fit picks the next probe; only probes move the ends."""

    size: Callable[[int], float]  # nodes plus edges, which memory is about linear in
    least: int
    most: int
    fitting: list[tuple[int, float]] = field(default_factory=list)  # (nodes, share of the limit)
    smallest_oom: int | None = None
    _misses: int = 0  # probes in a row that ran out
    _hits: int = 0  # probes in a row that fit, once some probe has run out

    @property
    def largest_ok(self) -> int | None:
        return self.fitting[-1][0] if self.fitting else None

    def fits(self, nodes: int, share_of_limit: float) -> None:
        self.fitting.append((nodes, share_of_limit))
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
        """Where the line through the largest probe and a clearly smaller one meets the limit."""
        nodes, share = self.fitting[-1]
        size = self.size(nodes)
        smaller = [(self.size(n), s) for n, s in self.fitting if 2 * s < share and n < nodes]
        base_size, base_share = smaller[-1] if smaller else (0, 0)
        slope = max((share - base_share) / (size - base_size), 1e-300)
        wanted = size + (1 - share) / slope
        low, high = nodes, self.most
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.size(middle) <= wanted else (low, middle)
        return low
