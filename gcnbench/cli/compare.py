"""Compare two sweeps case by case. The exit status is 1 if there is a regression."""

from argparse import Namespace
from collections.abc import Iterator

from gcnbench.errors import UsageError
from gcnbench.results.analysis.comparison import Change, Comparison, compare, parse_threshold
from gcnbench.results.analysis.software import code_path, differences, installation
from gcnbench.results.report.tables import Table
from gcnbench.results.report.wording import (
    describe,
    diagnostic_warnings,
    format_estimate,
    hardware,
    regression_lines,
)
from gcnbench.results.store import read_results
from gcnbench.runner.display import Display


def run(options: Namespace) -> int:
    display = Display()
    if (threshold := parse_threshold(options.threshold)) is None:
        raise UsageError(
            f"--threshold {options.threshold}: give a percentage such as 15%, or a share as 0.15"
        )
    old, new = (read_results(path, display.warn) for path in (options.old, options.new))
    if hardware(old) != hardware(new) or len(hardware(old)) > 1:
        display.warn(
            f"The machines differ (old: {'; '.join(hardware(old))}; new: "
            f"{'; '.join(hardware(new))}), so the ratios compare hardware too."
        )
    comparison = compare(old, new, threshold)
    _show(comparison, display)
    regressed = regression_lines(comparison)
    for line in regressed:
        display.say(f"Regression: {line}")
    cases = len(comparison.changes)
    display.say(f"{len(regressed)} of {cases} cases regressed past {100 * threshold:g}%.")
    return int(bool(regressed))


def _row(change: Change) -> list[str]:
    old, new = change.old.status, change.new.status
    ratios = [
        format_estimate(estimate, "{:.2f}".format) for estimate in (change.time, change.memory)
    ]
    status = old if old == new else f"{old} -> {new}"
    return [describe(change.new), status, *ratios, ", ".join(change.regressions)]


def _changed_software(change: Change) -> Iterator[str]:
    results = change.old.first, change.new.first
    old, new = differences(installation(result) | code_path(result) for result in results)
    return (f"{name} {old[name]} -> {new[name]}" for name in old)


def _show(comparison: Comparison, display: Display) -> None:
    changes = comparison.changes
    columns = ["Case", "Status", "Time", "Memory", "Regression"]
    display.table(Table("New over old, with 95% intervals", columns, list(map(_row, changes))))
    if changed := dict.fromkeys(line for change in changes for line in _changed_software(change)):
        display.say(f"Software that changed: {'; '.join(changed)}")
    for side, points in ("OLD", comparison.only_old), ("NEW", comparison.only_new):
        for point in points:
            display.say(f"Only in {side}: {describe(point)} ({point.first.case_id})")
    for line in comparison.warnings:
        display.warn(line)
    if any(change.time and change.time.low is None for change in changes):
        display.warn("Cases without repeats have no interval. Run both sweeps with repeats=5.")
    for side, points in ("OLD", [c.old for c in changes]), ("NEW", [c.new for c in changes]):
        for line in diagnostic_warnings(points):
            display.warn(f"In {side}: {line}")
