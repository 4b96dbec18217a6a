"""The exact GCN of two layers on the shape of ogbn-papers100M, within 20 GiB.

It needs 24 GiB of memory and about 40 GB of disk while it makes the graph.
"""

import sys

from bench.contest import FUSED, contest
from bench.real_floor import best_rates, epoch_work
from bench.targets import Scorecard, arguments
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.results.report.tables import Table

LIMIT = 20 * 2**30
CASE = "+shape=papers100m", "+recipe=ogb", "model.layers=2", "model.norm=null"
TIMING = "train.warmup=1", "train.epochs=2", "train.seconds=600", "limits.seconds=3600"


def main() -> int:
    parser = arguments("papers100m", __doc__)
    parser.add_argument("--share", type=float, default=1, help="of nodes and memory, to try it out")
    options, card = parser.parse_args(), Scorecard("papers100m", "The shape of papers100M")
    limit, nodes = round(options.share * LIMIT), round(options.share * 111_059_956)
    keys = [*CASE, *TIMING, f"graph.nodes={nodes}", f"limits.memory={limit}"]
    (entry,) = contest(options.out / "case", [FUSED], 1, keys).values()
    case, result = entry.case, entry.first
    if not entry.ok:
        card.add("The case", f"{entry.status}: {result.error}", "ok", False)
        return card.publish(options.out)
    floor = epoch_work(case, case.graph.train_share).seconds(best_rates(case.threads))
    card.add("Peak", format_bytes(entry.peak), format_bytes(limit), entry.peak <= limit)
    card.at_most("An epoch over its floor", entry.seconds / floor, 3)
    rows = [
        ["Nodes and edges", f"{case.graph.nodes:,} and {case.graph.edges:,}"],
        ["Epoch", format_seconds(entry.seconds)],
        ["Floor", format_seconds(floor)],
        ["Set-up, which draws the features", format_seconds(result.setup_seconds or 0)],
        ["Share of the rows computed", f"{result.computed_share or 1:.1%}"],
        ["Implementation", str(result.implementation)],
    ]
    note = (
        f"On {' '.join(CASE)}, with no disk beside the graph's cache. A uniform random graph has "
        "neither the hubs nor the locality of the real one, whose training nodes may reach more "
        "or fewer others. The same plan is first checked against float64 on a small graph."
    )
    return card.publish(options.out, Table("The case", ["What", "Value"], rows, note))


if __name__ == "__main__":
    sys.exit(main())
