"""What a sweep's parent run says of its results. Worked out before MLflow's child is called."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from gcnbench.results.analysis.diagnostics import REMEDIES, diagnose
from gcnbench.results.analysis.points import Point, make_points
from gcnbench.results.record import Result
from gcnbench.results.report.summary import summary
from gcnbench.results.report.wording import describe, diagnostic_warnings, shape_warnings


class Overview(TypedDict):
    summary: str
    doubts: list[str]
    warnings: list[str]  # as the report words them
    unfinished: list[tuple[str, str, str]]  # the case, its outcome and the reason
    command: str | None
    report: str | None  # the name of the attached page


def overview_of(results: list[Result], files: Sequence[Path]) -> Overview:
    points = make_points(results)
    stopped = [(point, point.failure) for point in points if point.failure]
    stopped.sort(key=lambda pair: pair[1].status == "skipped")  # their causes come first
    return {
        "summary": summary(points),
        "doubts": _doubts(points),
        "warnings": diagnostic_warnings(points) + shape_warnings(results),
        "unfinished": [(describe(p), outcome(own), own.error or "") for p, own in stopped],
        "command": results[-1].command,
        "report": next((file.name for file in files if file.suffix == ".html"), None),
    }


def doubts(result: Result) -> list[str]:
    """The reasons not to trust its figures, such as `disturbed`."""
    return _doubts([Point([result], {})])


def _doubts(points: list[Point]) -> list[str]:
    found = {reason for reasons in diagnose(points) for reason in reasons}
    return [reason for reason in REMEDIES if reason in found]


def outcome(result: Result) -> str:
    """Such as `oom in train`."""
    stopped_there = result.phase and result.status not in ("ok", "unsupported")
    return f"{result.status} in {result.phase}" if stopped_there else result.status
