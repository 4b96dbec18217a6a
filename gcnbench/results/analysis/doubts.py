"""TEMPORARY: wording.diagnostic_warnings(points) replaces warnings(points, find_doubts(points))."""

from gcnbench.results.analysis.diagnostics import diagnose

find_doubts = diagnose  # TEMPORARY
