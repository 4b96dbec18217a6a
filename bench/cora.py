"""Training Cora with the paper's recipe. Every engine gets the features as a sparse matrix.

Set GCNBENCH_DGL_PYTHON for DGL.
"""

import statistics
import sys

from bench.contest import Entrant, contest
from bench.targets import Scorecard, arguments
from gcnbench.base.units import format_seconds
from gcnbench.results.report.tables import Table

ENGINES = ("fused", "torch_tuned", "torch_bag", "torch", "pyg", "pyg_sparse", "dgl", "scipy")
# All train for the full 200 epochs, so that none wins by stopping early.
CASE = ("graph=cora", "+recipe=gcn", "train.stop=null")
TURNS = 3


def main() -> int:
    out = arguments("cora", __doc__).parse_args().out
    rows, times = [], {}
    for name, entry in contest(out, list(map(Entrant, ENGINES)), TURNS, CASE).items():
        if not entry.ok:
            rows.append([name, entry.status, "", ""])
            continue
        times[name] = statistics.geometric_mean(r.converged_seconds or 0 for r in entry.results)
        seconds = map(format_seconds, (times[name], entry.seconds))
        rows.append([name, *seconds, f"{entry.first.test_accuracy:.1%}"])
    ours = times.pop("fused")
    fastest = min(times, key=times.__getitem__)
    card = Scorecard("cora", "Training Cora")
    card.at_least("fused over the fastest peer", times[fastest] / ours, 3, f" {fastest}")
    columns = ["Engine", "200 epochs", "Median epoch", "Test accuracy"]
    note = "One seed, three processes each. The engines draw different dropout masks."
    return card.publish(out, Table("Engines", columns, rows, note))


if __name__ == "__main__":
    sys.exit(main())
