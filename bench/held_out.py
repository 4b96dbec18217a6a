"""The verdict on estimates of memory and time, against real runs that they were not fitted to."""

from pathlib import Path

from bench.targets import Scorecard
from gcnbench import Result
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.results.analysis.prediction import Prediction
from gcnbench.results.report.tables import Table

FIGURES = (  # what it is, its field in an estimate and in a result, and how it is shown
    ("Memory", "peak_bytes", "peak_cpu_bytes", format_bytes),
    ("Time", "epoch_seconds", "epoch_median_seconds", format_seconds),
)

Pair = tuple[float, float]
Trial = tuple[str, Prediction, Result]  # a case, its estimate and its run


def publish(
    card: Scorecard,
    out: Path,
    trials: list[Trial],
    allowed: Pair,
    wanted: Pair = (1, 1),
) -> int:
    """`allowed` has the errors in memory and in time, and `wanted` the share of the cases that have
    to keep to each. Returns the exit status."""
    rows, inside = [[case] for case, _, _ in trials], []
    for (what, estimated, measured, show), most, share in zip(
        FIGURES, allowed, wanted, strict=True
    ):
        errors = []
        for row, (_, guess, real) in zip(rows, trials, strict=True):
            value, low, high = (getattr(guess, estimated + end) for end in ("", "_low", "_high"))
            truth = getattr(real, measured)
            errors.append(abs(value / truth - 1))
            inside.append(low <= truth <= high)
            row += [show(truth), f"{value / truth - 1:+.0%}", f"{show(low)} – {show(high)}"]
        count, target = sum(error <= most for error in errors), f"{10 * share:g} in 10"
        found, met = (
            f"{count} of {len(errors)}; worst {max(errors):.0%}",
            count >= share * len(errors),
        )
        card.add(f"{what} within {most:.0%}", found, "all" if share == 1 else target, met)
    held = f"{sum(inside)} of {len(inside)}"
    card.add("Truth inside the interval", held, "9 in 10", sum(inside) >= 0.9 * len(inside))
    columns = ["Case", "Peak", "Error", "Interval", "Epoch", "Error", "Interval"]
    return card.publish(out, Table("Held-out cases", columns, rows))
