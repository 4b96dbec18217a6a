"""Time and memory at a size that was not measured. docs/sizing.md explains the model."""

from collections.abc import Callable
from dataclasses import dataclass

from gcnbench.base.errors import UsageError
from gcnbench.graphs.sizes import pairs
from gcnbench.results.analysis.diagnostics import REMEDIES
from gcnbench.results.analysis.extrapolation import Range, estimate_peak, estimate_seconds
from gcnbench.results.analysis.points import Point, by_machine, make_points, make_series
from gcnbench.results.analysis.scaling import separates_nodes_from_edges, sizes_of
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


def predict(
    results: list[Result], nodes: int, edges: int, memory: int | None, warn: Callable[[str], None]
) -> list[Prediction]:
    """One prediction for each series that has the data for it; the others get a warning."""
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
        if separates_nodes_from_edges(points):
            found.append(_predict(label, points, nodes, edges, memory))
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


def fits_in(memory: int, peak: Range) -> bool | None:
    return None if peak.low <= memory < peak.high else bool(peak.high <= memory)


def _predict(
    label: str, points: list[Point], nodes: int, edges: int, memory: int | None
) -> Prediction:
    seconds, peak = estimate_seconds(points, nodes, edges), estimate_peak(points, nodes, edges)
    first, memory = points[0].first, memory or points[-1].first.device_limit_bytes
    fits = fits_in(memory, peak) if memory else None
    most_nodes, most_edges = sizes_of(points).max(axis=0)[1:]
    reach = float(max(nodes / most_nodes, edges / most_edges))
    sizes = round(peak.value), round(peak.low), round(peak.high)
    return Prediction(first.engine, first.device, label, *seconds, *sizes, memory, fits, reach)
