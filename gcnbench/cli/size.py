"""Answer whether a case fits and how long it takes, from its plan or from smaller cases."""

import json
import time
from argparse import Namespace
from dataclasses import asdict

from gcnbench.base.errors import UsageError
from gcnbench.base.units import parse_seconds
from gcnbench.cli.predict import read_memory
from gcnbench.cli.sweep import config_files, only_shown
from gcnbench.harness.ranks.launcher import LOCAL
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.planning import plan_sweep
from gcnbench.harness.sizing.search import size_cases
from gcnbench.harness.sizing.targets import SizeSweep
from gcnbench.results.analysis.points import make_points
from gcnbench.results.analysis.prediction import FAR
from gcnbench.results.record import FAILURES, Result
from gcnbench.results.report.output import Report
from gcnbench.results.report.wording import diagnostic_warnings


class _Brief(Display):
    """The probes' table and figures would bury the answer."""

    def summary(self, report: Report, hint: str | None = None) -> None:
        for warning in report.warnings:
            self.warn_once(warning)


def run(options: Namespace) -> int:
    start, memory = time.monotonic(), read_memory(options.memory)
    if not (budget := parse_seconds(options.budget)):
        raise UsageError(f"--budget {options.budget}: give a time such as 90s, 3m or 1h")
    asked = SizeSweep(options.overrides, config_files(options))
    if only_shown(asked, options):
        return 0
    display = _Brief(quiet=options.json)
    plan = plan_sweep(asked)
    if not all(planned.case.graph.generated for planned in plan.cases):
        start = time.monotonic()  # planning has read the graph, which no probe can stand in for
    try:
        found = size_cases(plan, memory, start + budget, display, options.launcher or LOCAL)
    except KeyboardInterrupt:
        display.interrupted(plan.settings.out)
        raise
    more_time = (
        f"--budget {options.budget} ran out before two probes had finished. Raise it, and add "
        f"out={plan.settings.out} to keep what was measured"
    )
    lacking = [
        f"{label} has no answer, since {_failure(probe) if probe else more_time}"
        for label, probe in found.unanswered
    ]
    failed = any(result.status in FAILURES for result in found.results)
    if not (found.answers or failed):
        raise UsageError("; ".join(lacking))
    for line in [*lacking, *diagnostic_warnings(make_points(found.results))]:
        display.warn_once(line)
    if (reach := max((answer.extrapolation for answer in found.answers), default=1)) > FAR:
        display.warn(f"This extrapolates {reach:,.0f}×. For a firmer answer, raise --budget.")
    if not found.reported:
        commands = "gcnbench report" + " and gcnbench sync" * bool(plan.settings.tracking)
        display.say(f"The budget left no time for {commands} on {plan.settings.out}.")
    for answer in found.answers:
        display.say()
        display.say(answer.sentence())
    if options.json:
        print(json.dumps([asdict(answer) for answer in found.answers], indent=2))
    return int(failed)


def _failure(probe: Result) -> str:
    return f"its probe of {probe.nodes:,} nodes ended as {probe.status}: {probe.error}"
