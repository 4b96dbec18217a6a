"""Training Cora with the paper's recipe. Every engine gets the features as a sparse matrix.

Set GCNBENCH_DGL_PYTHON for DGL.
"""

import statistics
import sys

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_seconds
from gcnbench.results.analysis.points import make_points
from gcnbench.results.report.tables import Table

ENGINES = ("fused", "torch_tuned", "torch_bag", "torch", "pyg", "pyg_sparse", "dgl", "scipy")
# All train for the full 200 epochs, so that none wins by stopping early.
CASE = ("graph=cora", "+recipe=gcn", "train.stop=null", "repeats=3", UNTRACKED)


def main() -> int:
    out = arguments("cora", __doc__).parse_args().out
    results = gcnbench.run(f"engine={','.join(ENGINES)}", *CASE, f"out={out}")
    rows, times = [], {}
    for point in make_points(results):
        name = point.first.engine
        if point.status != "ok":
            rows.append([name, point.status, "", ""])
            continue
        times[name] = statistics.geometric_mean(r.converged_seconds or 0 for r in point.ok)
        epoch = format_seconds(statistics.geometric_mean(point.medians))
        rows.append([name, format_seconds(times[name]), epoch, f"{point.first.test_accuracy:.1%}"])
    ours = times.pop("fused")
    fastest = min(times, key=times.__getitem__)
    card = Scorecard("cora", "Training Cora")
    card.at_least("fused over the fastest peer", times[fastest] / ours, 3, f" {fastest}")
    columns = ["Engine", "200 epochs", "Median epoch", "Test accuracy"]
    note = "One seed, three processes each. The engines draw different dropout masks."
    return card.publish(out, Table("Engines", columns, rows, note))


if __name__ == "__main__":
    sys.exit(main())
