"""The time that an epoch waits for memory, from its bytes and this machine's measured rates."""

import math

import numpy as np

from gcnbench.base.resources import memory_room
from gcnbench.harness.case import Case
from gcnbench.harness.process.supervise import Job, supervise
from gcnbench.results.analysis.cost_model import Stalls

MEASURE_RATES = "gcnbench.harness.worker.gather_rates:measure_rates"
SMALLEST_TABLE, LARGEST_TABLE = 2**18, 2**30
LEAST_SECONDS, MOST_SECONDS = 5, 120


class GatherRates:
    """By the size of the table. Each width of row is measured once, in a child."""

    def __init__(self) -> None:
        self._curves: dict[int, tuple[np.ndarray, np.ndarray] | None] = {}

    def stalls(self, case: Case, spare: float = math.inf) -> Stalls | None:
        """What the case's sparse products lose against a table that stays in the cache. None if
        the rates are not known yet, and the `spare` seconds are too few to measure them."""
        row = case.model.hidden * (4 if case.precision == "float32" else 2)
        if case.device != "cpu":
            return None
        if row not in self._curves and spare >= LEAST_SECONDS:
            self._curves[row] = _measure(row, min(spare, MOST_SECONDS))
        if (curve := self._curves.get(row)) is None:
            return None
        # Training propagates each hidden layer and its gradient; inference each layer's input.
        products = case.model.layers if case.inference else 2 * max(case.model.layers - 1, 1)

        def seconds(nodes: float, edges: float) -> float:
            lost = float(np.interp(math.log(nodes), *curve))
            return products * (2 * edges + nodes) * row * lost / case.threads

        return seconds


def _measure(row: int, seconds: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The logarithms of the rows, and the seconds per byte above the least."""
    largest = max(min(LARGEST_TABLE, memory_room() // 4), SMALLEST_TABLE)
    doublings = range((largest // SMALLEST_TABLE).bit_length())
    rows = sorted({max(1, (SMALLEST_TABLE << k) // row) for k in doublings})
    outcome = supervise(Job(MEASURE_RATES, {"row_bytes": row, "rows": rows}, seconds))
    if not outcome.ok:
        return None
    # A larger table is never faster, so a dip shows that the smaller one was disturbed.
    rates = np.minimum.accumulate(outcome.measurements["seconds_per_byte"][::-1])[::-1]
    return np.log(rows), rates - rates[0]
