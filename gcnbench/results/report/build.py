"""TEMPORARY: build_report is in sweep.py, and Report in output.py."""

from gcnbench.results.report import output, sweep

Report = output.Report  # TEMPORARY
build_report = sweep.build_report  # TEMPORARY
