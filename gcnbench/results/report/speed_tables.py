"""The tables that divide one engine's time by another's."""

import statistics
from dataclasses import replace

from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.analysis.settings import shared
from gcnbench.results.analysis.software import installation
from gcnbench.results.analysis.speedup import Speedup
from gcnbench.results.report.sections import with_span
from gcnbench.results.report.tables import Table
from gcnbench.units import format_seconds


def speedup_table(found: list[Speedup], baseline: str | None) -> Table:
    columns = grouped(found, lambda item: _contender(item.point))
    rows = []
    for items in grouped(found, lambda item: item.point.workload).values():
        cells = {_contender(item.point): with_span(item.factor, _times) for item in items}
        rows.append([*_workload(items[0].point), *(cells.get(name, "") for name in columns)])
    if len(rows) > 1:
        rows.append(["", "", "geometric mean", *map(_mean, columns.values())])
    note = f"The time of {baseline} over each engine's, where both finished. Above 1 is faster."
    title = f"Speed-up over {baseline}"
    return Table(title, ["Nodes", "Edges", "Case", *columns], rows, note + _blas_note(found))


def lead_table(found: list[Speedup]) -> Table:
    def timed(point: Point) -> list[str]:
        return [_contender(point), format_seconds(point.seconds and point.seconds.value)]

    rows = []
    for name, items in grouped(found, lambda item: _contender(item.point)).items():
        for point, factor, base in items:
            rows.append([*_workload(point), *timed(point), *timed(base), with_span(factor, _times)])
        if len(items) > 1:
            rows.append(["", "", "geometric mean", name, "", "", "", _mean(items)])
    columns = ["Nodes", "Edges", "Case", "Engine", "Epoch", "Fastest other", "Its epoch"]
    note = (
        "The time of the fastest other engine that finished on the same device, over the engine's. "
        "Above 1 is faster."
    )
    title = "Speed-up over the fastest other engine"
    return Table(title, [*columns, "Speed-up"], rows, note + _blas_note(found))


def _contender(point: Point) -> str:
    own = {key: value for key, value in point.settings.items() if key.startswith("engine.")}
    return replace(point, settings=own).label()


def _workload(point: Point) -> list[str]:
    case = ", ".join(f"{key}={value}" for key, value in shared(point.settings).items())
    return [f"{point.first.nodes:,}", f"{point.first.edges:,}", case]


def _times(factor: float) -> str:
    return f"{factor:.3g}×" if factor < 100 else f"{factor:.0f}×"


def _mean(found: list[Speedup]) -> str:
    return _times(statistics.geometric_mean(item.factor.value for item in found))


def _blas_note(found: list[Speedup]) -> str:
    points = (point for item in found for point in (item.point, item.base))
    used = {installation(result).get("blas") for point in points for result in point.ok} - {None}
    note = (
        " The engines use different BLAS libraries, which the last table names. Where dense "
        "products take most of an epoch, that is part of the ratio."
    )
    return note * (len(used) > 1)
