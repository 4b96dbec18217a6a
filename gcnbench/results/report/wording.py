"""The phrases that tables, captions and the commands' messages share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from gcnbench.base.units import format_bytes, format_count, format_share
from gcnbench.results.analysis.comparison import Comparison
from gcnbench.results.analysis.diagnostics import REMEDIES, diagnose
from gcnbench.results.analysis.disk import ON_DISK
from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.points import Point, by_machine, grouped, in_inference
from gcnbench.results.record import Result

NAMED_IN_WARNINGS = 3
DIVERGED = (
    "A case that diverged had its loss overflow, through no fault of the engine. Lower train.lr "
    "or model.layers."
)
UNDECIDED = {  # by the rule of an inconclusive comparison
    "scatter": "the times scatter too widely to decide. Add repeats and train.epochs, or use "
    "threads=1",
    "machine": "the machine's own speed changed, by the yardstick, and that could explain or hide "
    "a slowdown. Run both sides in one sweep and use compare --by, or measure both again",
    "failed": "it failed, and had not finished before either. Read the log that its row names",
}
DOUBTS = {  # the keys of REMEDIES, for where a number stands without its report
    "disturbed": "disturbed by other work",
    "losses differ": "at odds with another engine's losses",
    "mixed software": "measured with different software",
    "unstable": "unstable in speed",
    "drifting": "drifting in speed",
}
OF_ANY_NUMBER = "losses differ", "mixed software"  # the others touch only times


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def format_factor(factor: float) -> str:
    return f"{factor:.3g}×" if factor < 100 else f"{factor:.0f}×"


def format_interval(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    if estimate is None or estimate.low is None or estimate.high is None:
        return ""
    return f"{show(estimate.low)} – {show(estimate.high)}"


def format_estimate(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    interval = format_interval(estimate, show)
    return "" if estimate is None else show(estimate.value) + (f" ({interval})" if interval else "")


def spread_note(points: list[Point]) -> str:
    repeated = {len(point.medians) > 1 for point in points if point.medians}
    notes = {False: "10th to 90th percentile of the epochs", True: "95% interval over repeats"}
    return ", or ".join(notes[kind] for kind in sorted(repeated, reverse=True))


def timed_unit(points: Iterable[Point]) -> str:
    return "forward pass" if in_inference(points) else "epoch"


def size_name(point: Point) -> str:
    return f"{format_count(point.first.nodes)} nodes, {format_count(point.first.edges)} edges"


def describe(point: Point) -> str:
    return f"{point.label()} at {size_name(point)}"


def engine_label(point: Point) -> str:
    """What tells it from the other points of its workload."""
    own = {key: value for key, value in point.settings.items() if key.startswith("engine.")}
    return replace(point, settings=own).label()


def regression_lines(comparison: Comparison) -> list[str]:
    regressed = (change for change in comparison.changes if change.regressions)
    return [f"{describe(change.new)}: {', '.join(change.regressions)}" for change in regressed]


def undecided_warnings(comparison: Comparison) -> dict[str, str]:
    """By rule, a line with the inconclusive cases and the remedy."""
    lines = {}
    for rule, remedy in UNDECIDED.items():
        if cases := [change.new for change in comparison.changes if change.finding.rule == rule]:
            lines[rule] = f"Inconclusive ({_named(cases)}): {remedy}."
    return lines


def _named(cases: list[Point]) -> str:
    more = len(cases) - NAMED_IN_WARNINGS
    return "; ".join(map(describe, cases[:NAMED_IN_WARNINGS])) + f"; and {more} more" * (more > 0)


def hardware(results: list[Result]) -> list[str]:
    """A line for each machine, numbered as in the series' labels if there are several."""
    names = list(by_machine(results))
    return [f"#{number}: " * (len(names) > 1) + name for number, name in enumerate(names, 1)]


def machine_line(results: list[Result]) -> str:
    return "; ".join(hardware(results)) + "."


def threads_used(results: list[Result]) -> str:
    counts = sorted({result.threads for result in results})
    number = listed([str(n) for n in counts]) if len(counts) < 3 else f"{counts[0]} to {counts[-1]}"
    ranks = any((result.workers or 1) > 1 for result in results)
    return f"{number} thread{'s' * (counts != [1])}" + " a rank" * ranks


def setting(points: list[Point], machines: str) -> str:
    """How a caption ends. The machine's cores alone would pass for those that were used."""
    results = [point.first for point in points]
    parts = [disk_note(points), rows_note(points), generated_note(results)]
    parts += [f"Run on {threads_used(results)}.", f"Machine: {machines}"]
    return " ".join(filter(None, parts))


def disk_note(points: list[Point]) -> str:
    if not (spaces := [r.peak_disk_bytes or 0 for p in points for r in p.ok if r.used_disk]):
        return ""
    return (
        f"Cases marked '{ON_DISK}' kept up to {format_bytes(max(spaces))} there, to stay within "
        "their memory limit."
    )


def computed_shares(points: list[Point]) -> dict[str, list[float]]:
    """Those below 1, by engine."""
    results = (r for point in points for r in point.ok if (r.computed_share or 1) < 1)
    engines = grouped(results, lambda result: result.engine)
    return {name: [r.computed_share or 1 for r in own] for name, own in engines.items()}


def rows_note(points: list[Point]) -> str:
    if not (engines := computed_shares(points)):
        return ""
    ends = (pick(map(pick, engines.values())) for pick in (min, max))
    return (
        f"Where rows could not reach the loss, {listed(list(engines))} left them out, and computed "
        f"{' to '.join(dict.fromkeys(map(format_share, ends)))} of all rows."
    )


def warning(points: list[Point], reasons: Collection[str] = REMEDIES) -> str:
    """One sentence for all doubts, to go with each time or ratio that comes from these points."""
    found = [own for point, own in zip(points, diagnose(points), strict=True) if point.ok]
    counts = {name: sum(name in own for own in found) for name in REMEDIES if name in reasons}

    def clause(name: str, count: int) -> str:
        share = f"{count} of {len(found)} cases {'was' if count == 1 else 'were'}"
        whole = "the case was" if count == 1 else "every case was"
        return f"{whole if count == len(found) else share} {DOUBTS.get(name, name)}"

    clauses = [clause(name, count) for name, count in counts.items() if count]
    return f"Warning: {'; '.join(clauses)}." * bool(clauses)


def diagnostic_warnings(points: list[Point]) -> list[str]:
    """A line for each reason not to trust a number, with the cases and the remedy."""
    diagnosed, lines = list(zip(points, diagnose(points), strict=True)), []
    for reason, remedy in REMEDIES.items():
        if cases := [point for point, reasons in diagnosed if reason in reasons]:
            lines.append(f"{reason.capitalize()} ({_named(cases)}): {remedy}.")
    return lines


def generated_note(results: list[Result]) -> str:
    shapes = list(dict.fromkeys(filter(None, (result.config.get("shape") for result in results))))
    return f"The graphs with the shape of {listed(shapes)} are generated." * bool(shapes)


def shape_warnings(results: list[Result]) -> list[str]:
    why = (
        "A random graph of a shape has none of the real graph's locality or hubs, so the real "
        "one's times can differ."
    )
    return [f"{note} {why}"] if (note := generated_note(results)) else []
