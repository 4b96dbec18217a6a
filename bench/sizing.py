"""`gcnbench size` against real runs that are 10 times larger than its largest probe."""

import math
import sys
from pathlib import Path

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.harness.config.compose import ConfigFiles
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.planning import plan_sweep
from gcnbench.harness.runner.session import open_session
from gcnbench.harness.sizing.answer import Answer
from gcnbench.harness.sizing.ladder import Ladder
from gcnbench.harness.sizing.search import answer_from, probes_for
from gcnbench.harness.sizing.stalls import GatherRates
from gcnbench.harness.sizing.targets import SizeSweep
from gcnbench.results.report.tables import Table

REACH = 10
# Constants are chosen on the first list alone, and only the second is published.
TUNING = [
    "+shape=flickr +recipe=ogb graph.nodes=2e5 engine=fused",
    "+shape=flickr +recipe=ogb graph.nodes=2e5 engine=torch_tuned",
    "+shape=products +recipe=ogb graph.nodes=3e5 graph=rmat engine=fused",
    "graph.nodes=1e6 graph.edges_per_node=8 engine=fused",
    "graph.nodes=1e6 graph.edges_per_node=4 engine=torch_bag",
    "graph.nodes=5e5 graph.features=64 model.hidden=128 engine=pyg_sparse",
    "+shape=arxiv +recipe=ogb engine=fused",
    "+shape=arxiv +recipe=ogb engine=pyg_sparse",
    "+shape=arxiv +recipe=ogb model=sage engine=torch_bag",
    "+shape=arxiv +recipe=ogb graph=power_law graph.nodes=6e5 engine=fused",
    "+shape=arxiv +recipe=ogb graph=power_law model=gat engine=fused",
    "+shape=arxiv +recipe=ogb graph=power_law engine=torch_tuned",
    "+shape=products +recipe=ogb graph.nodes=6e5 model=sage engine=fused",
    "graph.nodes=2e6 graph.edges_per_node=6 engine=fused",
    "graph.nodes=2e6 graph.edges_per_node=3 engine=torch_tuned",
    "graph.nodes=2e6 graph.edges_per_node=1 engine=scipy",
]
HELD_OUT = [
    "+shape=arxiv +recipe=ogb graph.nodes=4e5 model=sage engine=fused",
    "+shape=arxiv +recipe=ogb graph.nodes=2.5e5 model=sage engine=pyg_sparse",
    "+shape=arxiv +recipe=ogb graph.nodes=3e5 engine=torch_bag",
    "+shape=arxiv +recipe=ogb graph.nodes=1e5 graph=rmat engine=pyg",
    "+shape=flickr +recipe=ogb graph.nodes=3e5 graph=power_law model=gat engine=fused",
    "+shape=flickr +recipe=ogb graph.nodes=3e5 graph=rmat model=sage engine=torch_tuned",
    "+shape=products +recipe=ogb graph.nodes=8e5 graph=power_law engine=fused",
    "graph.nodes=4e6 graph.edges_per_node=3 engine=fused",
    "graph.nodes=3e6 graph.edges_per_node=2 engine=torch_tuned",
    "graph.nodes=1.5e6 graph.edges_per_node=5 engine=scipy",
]


def estimate(case: list[str], out: Path, rates: GatherRates) -> Answer:
    """From three probes, spaced as the command spaces them when its budget ends at the last."""
    plan = plan_sweep(SizeSweep([*case, UNTRACKED, f"out={out}"], ConfigFiles([])))
    with open_session(plan.settings, Display(quiet=True)) as session:
        ladder = Ladder(probes_for(plan.cases[0], None, session), session, "")
        for smaller in 4, 2, 0:
            halvings = math.log2(REACH) + smaller
            ladder.rungs[halvings] = ladder.measure(ladder.probes, halvings)  # type: ignore
    answer = answer_from(ladder, rates.stalls(plan.cases[0].case))
    assert answer
    return answer


def main() -> int:
    parser = arguments("sizing", __doc__)
    parser.add_argument("--tuning", action="store_true", help="the cases to choose constants on")
    options, rates = parser.parse_args(), GatherRates()
    rows, inside = [], []
    errors: dict[str, list[float]] = {"peak_bytes": [], "epoch_seconds": []}
    for number, case in enumerate(TUNING if options.tuning else HELD_OUT):
        out = options.out / str(number)
        guess = vars(estimate(case.split(), out / "probes", rates))
        (real,) = gcnbench.run(case.split(), "train.seconds=3", UNTRACKED, f"out={out / 'real'}")
        rows.append([case])
        for name, truth, show in (
            ("peak_bytes", real.peak_cpu_bytes, format_bytes),
            ("epoch_seconds", real.epoch_median_seconds, format_seconds),
        ):
            low, high = guess[f"{name}_low"], guess[f"{name}_high"]
            errors[name].append(guess[name] / truth - 1)
            inside.append(low <= truth <= high)
            rows[-1] += [show(truth), f"{errors[name][-1]:+.0%}", f"{show(low)} – {show(high)}"]

    card = Scorecard("sizing", f"Estimates for {REACH} times the largest probe")
    for what, name, allowed in ("Memory", "peak_bytes", 0.05), ("Time", "epoch_seconds", 0.25):
        sizes = [abs(error) for error in errors[name]]
        within = sum(size <= allowed for size in sizes)
        measured = f"{within} of {len(sizes)}; worst {max(sizes):.0%}"
        card.add(f"{what} within {allowed:.0%}", measured, "all", within == len(sizes))
    held = f"{sum(inside)} of {len(inside)}"
    card.add("Truth inside the interval", held, "9 in 10", sum(inside) >= 0.9 * len(inside))
    columns = ["Case", "Peak", "Error", "Interval", "Epoch", "Error", "Interval"]
    return card.publish(options.out, Table("Cases", columns, rows))


if __name__ == "__main__":
    sys.exit(main())
