"""Compare two sweeps, or the sides of one, case by case."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from gcnbench.base.errors import UsageError
from gcnbench.harness.runner.display import Display
from gcnbench.results.analysis.comparison import Comparison, compare, parse_threshold
from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.points import Point
from gcnbench.results.analysis.sides import compare_by
from gcnbench.results.analysis.software import code_path, differences, installation
from gcnbench.results.analysis.time_ratio import CONFIDENCE
from gcnbench.results.analysis.verdict import Change, Finding
from gcnbench.results.report.tables import Table
from gcnbench.results.report.wording import (
    describe,
    diagnostic_warnings,
    format_estimate,
    hardware,
    regression_lines,
    undecided_warnings,
)
from gcnbench.results.store import read_results


def run(options: Namespace) -> int:
    display = Display(quiet=options.json)
    if (threshold := parse_threshold(options.threshold)) is None:
        raise UsageError(
            f"--threshold {options.threshold}: give a percentage such as 15%, or a share as 0.15"
        )
    comparison = _compare(options, threshold, display)
    sides = ("the first side", "a later side") if options.by else ("OLD", "NEW")
    _show(comparison, sides, display)
    _warn(comparison, sides, options.strict, display)
    regressed, changes = regression_lines(comparison), comparison.changes
    for line in regressed:
        display.say(f"Regression: {line}")
    undecided = sum(change.finding.verdict == "inconclusive" for change in changes)
    display.say(
        f"{len(regressed)} of {len(changes)} cases regressed past {100 * threshold:g}%."
        + f" Inconclusive: {undecided}." * bool(undecided)
        + f" Missing: {len(comparison.missing)}." * bool(comparison.missing)
    )
    if options.json:
        lacking = [Change(p, p, Finding("inconclusive", "missing")) for p in comparison.missing]
        print(json.dumps([_entry(change) for change in changes + lacking], indent=2))
    return comparison.exit_status(options.strict)


def _compare(options: Namespace, threshold: float, display: Display) -> Comparison:
    if (options.new is None) == (options.by is None):
        raise UsageError("give either two sweeps, as OLD NEW, or one sweep and --by KEY")
    old = read_results(options.old, display.warn)
    if options.by is not None:
        return compare_by(old, options.by, threshold)
    new = read_results(options.new, display.warn)
    if hardware(old) != hardware(new) or len(hardware(old)) > 1:
        display.warn(
            f"The machines differ (old: {'; '.join(hardware(old))}; new: "
            f"{'; '.join(hardware(new))}), so the ratios compare hardware too."
        )
    return compare(old, new, threshold)


def _entry(change: Change) -> dict[str, Any]:
    entry = {"case": describe(change.new), "against": describe(change.old)}
    ratios = {"time": change.time, "memory": change.memory, "yardstick": change.yardstick}
    ends = {
        f"{name}_ratio{suffix}": value
        for name, estimate in ratios.items()
        for suffix, value in zip(("", "_low", "_high"), estimate or [None] * 3, strict=True)
    }
    return entry | change.finding._asdict() | ends


def _row(change: Change) -> list[str]:
    def shown(estimate: Estimate | None) -> str:
        return format_estimate(estimate, "{:.2f}".format)

    old, new = change.old.status, change.new.status
    status = old if old == new else f"{old} -> {new}"
    verdict = ", ".join(change.regressions) or change.finding.verdict
    ratios = map(shown, (change.time, change.memory, change.yardstick))
    _, rule, repeats = change.finding
    rule += f"; needs {repeats} repeats" * bool(repeats)
    return [describe(change.new), status, *ratios, verdict, rule]


def _changed_software(change: Change) -> Iterator[str]:
    results = change.old.first, change.new.first
    old, new = differences(installation(result) | code_path(result) for result in results)
    return (f"{name} {old[name]} -> {new[name]}" for name in old)


def _show(comparison: Comparison, sides: tuple[str, str], display: Display) -> None:
    changes = comparison.changes
    rows = [["Case", "Status", "Time", "Memory", "Yardstick", "Verdict", "Rule"]]
    rows += map(_row, changes)
    if not any(change.yardstick for change in changes):
        rows = [row[:4] + row[5:] for row in rows]
    title = f"{sides[1][0].upper()}{sides[1][1:]} over {sides[0]}, with {CONFIDENCE:.0%} intervals"
    display.table(Table(title, rows[0], rows[1:]))
    if changed := dict.fromkeys(line for change in changes for line in _changed_software(change)):
        display.say(f"Software that changed: {'; '.join(changed)}")
    for side, points in zip(sides, (comparison.only_old, comparison.only_new), strict=True):
        for point in points:
            display.say(f"Only in {side}: {describe(point)} ({point.first.case_id})")


def _warn(comparison: Comparison, sides: tuple[str, str], strict: bool, display: Display) -> None:
    changes = comparison.changes
    for line in [*comparison.warnings, *undecided_warnings(comparison).values()]:
        display.warn(line)
    if comparison.missing:
        display.warn(
            f"{len(comparison.missing)} case(s) of {sides[0]} are not in {sides[1]}, and were not "
            f"compared. Run them too{'' if strict else ', or give --strict to fail on this'}."
        )
    olds: dict[int, Point] = {id(change.old): change.old for change in changes}
    for side, points in zip(sides, ([*olds.values()], [c.new for c in changes]), strict=True):
        for line in diagnostic_warnings(points):
            display.warn(f"In {side}: {line}")
