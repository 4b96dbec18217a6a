"""`gcnbench predict` against real runs 10 times larger than any that it was fitted to."""

import sys

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.results.analysis.points import make_points
from gcnbench.results.report.tables import Table

COMMON = ("engine=fused,torch_tuned,torch,scipy", "train.seconds=1", UNTRACKED)
FITTED = ("graph.nodes=2e4,6e4,2e5", "graph.edges_per_node=1,6", "repeats=2")
HELD_OUT = ("graph.nodes=2e6", "graph.edges_per_node=1,3,6")


def main() -> int:
    out = arguments("prediction", __doc__).parse_args().out
    fitted = gcnbench.run(*COMMON, *FITTED, f"out={out / 'fitted'}")
    rows, inside = [], []
    errors: dict[str, list[float]] = {"peak_bytes": [], "epoch_seconds": []}
    for point in make_points(gcnbench.run(*COMMON, *HELD_OUT, f"out={out / 'held-out'}")):
        case = point.first
        found = gcnbench.predict(fitted, case.nodes, case.edges)
        guess = next(vars(item) for item in found if item.engine == case.engine)
        rows.append([case.engine, f"{case.edges:,}"])
        for name, truth, show in (
            ("peak_bytes", point.peaks[0], format_bytes),
            ("epoch_seconds", point.medians[0], format_seconds),
        ):
            errors[name].append(guess[name] / truth - 1)
            inside.append(guess[f"{name}_low"] <= truth <= guess[f"{name}_high"])
            interval = f"{show(guess[f'{name}_low'])} – {show(guess[f'{name}_high'])}"
            rows[-1] += [show(truth), f"{errors[name][-1]:+.0%}", interval]

    card = Scorecard("prediction", "Predictions for 2M nodes from a sweep up to 200k")
    for what, name, allowed in ("Memory", "peak_bytes", 0.1), ("Time", "epoch_seconds", 0.35):
        sizes = [abs(error) for error in errors[name]]
        within = sum(size <= allowed for size in sizes)
        measured = f"{within} of {len(sizes)}; worst {max(sizes):.0%}"
        card.add(f"{what} within {allowed:.0%}", measured, "all", within == len(sizes))
    held = sum(inside)
    card.add(
        "Truth inside the interval",
        f"{held} of {len(inside)}",
        "9 in 10",
        held >= 0.9 * len(inside),
    )
    columns = ["Engine", "Edges", "Peak", "Error", "Interval", "Epoch", "Error", "Interval"]
    return card.publish(out, Table("Held-out cases", columns, rows))


if __name__ == "__main__":
    sys.exit(main())
