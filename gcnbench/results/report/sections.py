"""TEMPORARY: use wording.format_estimate."""

from gcnbench.results.report import wording

with_span = wording.format_estimate  # TEMPORARY
