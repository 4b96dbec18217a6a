"""Time and memory at a size that was not measured. docs/sizing.md explains the model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from gcnbench.base.errors import UsageError
from gcnbench.graphs.sizes import pairs
from gcnbench.results.analysis.cost_model import CostModel, Costs, Range
from gcnbench.results.analysis.diagnostics import REMEDIES
from gcnbench.results.analysis.points import by_machine, make_points, make_series
from gcnbench.results.record import Result

FAR = 30  # extrapolating further than this gets a warning


@dataclass
class Prediction:
    engine: str
    device: str
    series: str
    epoch_seconds: float
    epoch_seconds_low: float
    epoch_seconds_high: float
    peak_bytes: int
    peak_bytes_low: int
    peak_bytes_high: int
    memory_bytes: int | None  # what `fits` refers to
    fits: bool | None  # None where the interval straddles it
    extrapolation: float  # nodes or edges over the most measured, whichever is larger

    @classmethod
    def of(
        cls, engine: str, device: str, series: str, costs: Costs, memory: int | None, **more: Any
    ) -> Self:
        peak, low, high = map(round, costs.peak)
        verdict = memory, costs.fits_in(memory) if memory else None, costs.extrapolation
        return cls(engine, device, series, *costs.seconds, peak, low, high, *verdict, **more)


def predict(
    results: list[Result],
    nodes: int,
    edges: int,
    memory: int | None,
    warn: Callable[[str], None],
    growth: Callable[[Result, int, int, int | None], Range | None],
) -> list[Prediction]:
    """One prediction for each series that has the data for it; the others get a warning.

    `growth` may know better than the fit how the largest case's time grows beyond the data.
    """
    if nodes < 1 or not 0 <= edges <= pairs(nodes):
        raise UsageError(f"no simple graph has {nodes:,} nodes and {edges:,} edges; check both")
    if len(machines := sorted(by_machine(results))) > 1:
        raise UsageError(f"the results mix machines ({'; '.join(machines)}); give those of one")
    if not any(result.status == "ok" for result in results):
        raise UsageError("no case of these results finished; sweep smaller graphs, or raise limits")
    every = make_series(make_points(results))
    if mixed := [label for label, series in every.items() if series[0].software]:
        warn(f"Mixed software ({'; '.join(mixed)}): {REMEDIES['mixed software']}.")
    found, lacking = [], []
    for label, series in every.items():
        points = [
            point for point in series if point.seconds and point.memory and point.memory.value
        ]
        if (model := CostModel(points)).separates_nodes_from_edges:
            largest, costs = points[-1].first, model.costs(nodes, edges)
            limit = memory or largest.device_limit_bytes
            seconds = points[-1].seconds
            if seconds and nodes > largest.nodes and (by := growth(largest, nodes, edges, limit)):
                costs = costs._replace(seconds=Range(*(seconds.value * own for own in by)))
            found.append(Prediction.of(largest.engine, largest.device, label, costs, limit))
        else:
            lacking.append(label)
    reason = (
        f"the finished cases of {'; '.join(lacking)} cannot separate nodes from edges; sweep two "
        "sizes or more at two densities or more, as in graph.nodes=2e4,6e4,2e5 "
        "graph.edges_per_node=2,8"
    )
    if not found:
        raise UsageError(reason)
    if lacking:
        warn(f"No estimate: {reason}.")
    return found
