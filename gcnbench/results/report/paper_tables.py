"""The results as a paper sets them: one table for each measure, with a column for each engine."""

import statistics
from collections.abc import Callable

from gcnbench.results.analysis.diagnostics import diagnose
from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.analysis.scaling import ending
from gcnbench.results.analysis.settings import workload_settings
from gcnbench.results.analysis.speedup import over_fastest_other
from gcnbench.results.analysis.subset import written
from gcnbench.results.analysis.swept import values_by_key, whole_settings
from gcnbench.results.report.tables import BYTES, PERCENT, SECONDS, Table, quantity
from gcnbench.results.report.wording import (
    OF_ANY_NUMBER,
    engine_label,
    format_estimate,
    format_factor,
    size_name,
    timed_unit,
    warning,
)

DAGGER = "†"
ENDINGS = {  # the cell, and what it means
    "oom": ("OOM", "OOM: out of memory."),
    "refused": ("(OOM)", "(OOM): not run, as it cannot fit or a smaller case did not."),
    "unsupported": ("n/a", "n/a: the engine cannot run it."),
}
ENDINGS["skipped"] = ENDINGS["refused"]


def paper_tables(points: list[Point]) -> list[Table]:
    doubted = {id(p) for p, reasons in zip(points, diagnose(points), strict=True) if reasons}

    def time(point: Point) -> str:
        mark = DAGGER * (id(point) in doubted)
        return quantity(point.seconds and point.seconds.value, SECONDS, mark)

    def peak(point: Point) -> str:
        return quantity(point.memory and point.memory.value, BYTES)

    def accuracy(point: Point) -> str:
        found = [result.test_accuracy for result in point.ok if result.test_accuracy is not None]
        return quantity(statistics.median(found) if found else None, PERCENT)

    leads = grouped(over_fastest_other(points), lambda item: item.point.workload)
    best = {key: max(own, key=lambda item: item.factor.value) for key, own in leads.items()}
    note = f"Median time per {timed_unit(points)}."
    if best:
        engine = next(iter(best.values())).point.first.engine
        note += f" Speed-up is that of {engine} over the fastest other engine on its device."
    factors = {key: format_estimate(item.factor, format_factor) for key, item in best.items()}
    tables = [_by_engine("Results", note, points, time, factors)]
    if doubted:
        tables[0].warning = f"{warning(points)} {DAGGER} marks them."
    others = (
        ("Peak memory", "It is counted above the loaded libraries.", peak),
        ("Test accuracy", "It is the median over the repeats.", accuracy),
    )
    for title, note, cell in others:
        if any(map(cell, points)):
            tables.append(_by_engine(title, note, points, cell, {}))
            tables[-1].warning = warning(points, OF_ANY_NUMBER)
    return tables


def _by_engine(
    title: str, note: str, points: list[Point], cell: Callable[[Point], str],
    factors: dict[tuple[object, ...], str],
) -> Table:  # fmt: skip
    """What is the same in every row, or follows from the name of the graph, goes into the note."""
    settings = dict(zip(map(id, points), whole_settings(points), strict=True))
    values = values_by_key(map(workload_settings, settings.values()))
    keys = [key for key, own in values.items() if len(own) > 1]
    note += "".join(f" {k}={written(own[0])}." for k, own in values.items() if k not in keys)
    graphs = grouped(points, lambda point: point.first.config.get("shape") or point.first.graph)
    one_size = all(len({(p.first.nodes, p.first.edges) for p in g}) == 1 for g in graphs.values())
    for name, (point, *_) in graphs.items() if one_size else ():
        note += f" The graph {name} has {size_name(point)}."
    engines, rows, meanings = list(grouped(points, engine_label)), [], {}
    for workload, own in grouped(points, lambda point: point.workload).items():
        cells = dict.fromkeys(engines, "")
        for point in own:
            end, meaning = ENDINGS.get(ending(point), (point.status, ""))
            measured = point.status == "ok"
            cells[engine_label(point)] = cell(point) if measured else end
            meanings[meaning] = True
        first = own[0].first
        sizes = ["", ""] if one_size else [f"{first.nodes:,}", f"{first.edges:,}"]
        case = [written(settings[id(own[0])].get(key, "")) for key in keys]
        rows.append([*case, *sizes, *cells.values(), factors.get(workload, "")])
    columns = [*keys, "Nodes", "Edges", *engines, "Speed-up"]
    return Table(title, columns, rows, " ".join(filter(None, [note, *meanings])))
