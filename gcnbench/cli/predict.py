"""Estimate time and memory at another size from a sweep's results. No case is run or stored."""

import json
from argparse import Namespace
from dataclasses import asdict

from gcnbench.base.errors import UsageError
from gcnbench.base.units import format_bytes, format_seconds, parse_bytes, parse_count
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.growth import planned_growth
from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.prediction import FAR, Prediction, predict
from gcnbench.results.report.tables import Table
from gcnbench.results.report.wording import format_estimate
from gcnbench.results.store import read_results


def run(options: Namespace) -> int:
    display = Display()
    nodes, edges = (_count(name, getattr(options, name)) for name in ("nodes", "edges"))
    memory = read_memory(options.memory)
    results = [result for path in options.folders for result in read_results(path, display.warn)]
    found = predict(results, nodes, edges, memory, display.warn, planned_growth)
    if options.json:
        print(json.dumps([asdict(prediction) for prediction in found], indent=2))
    else:
        columns = ["Engine", "Epoch", "Peak", "Memory", "Fits", "Extrapolation"]
        title = f"Estimates for {nodes:,} nodes and {edges:,} edges, with 95% intervals"
        display.table(Table(title, columns, list(map(_row, found))))
        display.say("Extrapolation is the size over that of the largest case that was measured.")
    if (reach := max(prediction.extrapolation for prediction in found)) > FAR:
        display.warn(f"This extrapolates {reach:,.0f}×. For a firmer answer, sweep larger graphs.")
    return 0


def read_memory(text: str | None) -> int | None:
    if text is None:
        return None
    if not (memory := parse_bytes(text)):
        raise UsageError(f"--memory {text}: give a size such as 512MiB or 64GB")
    return memory


def _count(name: str, text: str) -> int:
    if (count := parse_count(text)) is None:
        raise UsageError(f"--{name} {text}: give a whole number, such as 5000000, 5e6 or 5M")
    return count


def _row(found: Prediction) -> list[str]:
    seconds = Estimate(found.epoch_seconds, found.epoch_seconds_low, found.epoch_seconds_high)
    peak = Estimate(found.peak_bytes, found.peak_bytes_low, found.peak_bytes_high)
    return [
        found.series,
        format_estimate(seconds, format_seconds),
        format_estimate(peak, format_bytes),
        format_bytes(found.memory_bytes),
        {True: "yes", False: "no", None: "uncertain"}[found.fits],
        f"{found.extrapolation:.3g}×" if found.extrapolation > 1 else "none",
    ]
