"""TEMPORARY: these are in wording.py."""

from typing import Any

from gcnbench.results.report import wording

DIVERGED = wording.DIVERGED  # TEMPORARY
describe = wording.describe  # TEMPORARY
hardware = wording.hardware  # TEMPORARY
regression_lines = wording.regression_lines  # TEMPORARY
with_span = wording.format_estimate  # TEMPORARY


def warnings(points: Any, _: Any) -> list[str]:  # TEMPORARY: wording.diagnostic_warnings(points)
    return wording.diagnostic_warnings(points)
