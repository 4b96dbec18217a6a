"""The costliest operations of each case that was profiled."""

from gcnbench.base.units import format_seconds
from gcnbench.results.analysis.points import Point
from gcnbench.results.record import Result
from gcnbench.results.report.tables import BYTES, SECONDS, Table, quantity
from gcnbench.results.report.wording import describe, timed_unit, warning


def profile_tables(points: list[Point]) -> list[Table]:
    profiled = ((p, next((r for r in p.ok if r.profile_operations), None)) for p in points)
    return [_table(point, result) for point, result in profiled if result]


def _table(point: Point, result: Result) -> Table:
    total = result.profile_seconds
    rows = [
        [
            operation["name"],
            f"{operation['calls']:,.0f}",
            quantity(operation["seconds"], SECONDS),
            f"{operation['seconds'] / total:.1%}" if total else "",
            quantity(operation["bytes"], BYTES),
        ]
        for operation in result.profile_operations or ()
    ]
    unit = timed_unit([point])
    note = f"The times are of one more {unit}, under a profiler."
    if total:
        where, median = " on the GPU" * (result.device != "cpu"), result.epoch_median_seconds
        note += f" All its operations took {format_seconds(total)}{where}, and the median timed"
        note += f" {unit} {format_seconds(median)}."
    if (result.implementation or "").startswith("Numba"):
        note += " Memory is the size of the arrays that an operation works on, over all its calls."
    else:
        note += " Memory is what an operation allocated, over all its calls."
    note += " This is the first rank." * ((result.workers or 1) > 1)
    note += f" The Chrome trace is {result.profile_file}." * bool(result.profile_file)
    columns = ["Operation", "Calls", "Time", "Share", "Memory"]
    return Table(f"Profile of {describe(point)}", columns, rows, note, warning([point]))
