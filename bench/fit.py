"""`gcnbench.fit` in this process against `engine=fused` in the harness, taking turns.

`fit` does not time its epochs, so its figure is the difference between a long and a short call.
"""

import statistics
import sys
import tempfile
import time
from typing import Any

import numpy as np

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.targets import load_target
from gcnbench.base.units import format_seconds
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.report.tables import Table
from gcnbench.training.inputs import make_problem

WORKLOAD = ("+shape=arxiv", "+recipe=ogb", "engine=fused")
WARM_UP, EPOCHS, TURNS = 2, 6, 3


def inputs(overrides: list[str]) -> dict[str, Any]:
    """The arrays that the harness makes for the case."""
    (planned,) = make_plan(overrides).cases
    case = planned.case
    problem = make_problem(case, load_target(case.graph.target)(**case.graph.arguments(case.seed)))
    nodes = {"features": problem.features, "labels": problem.labels, "train": problem.train_mask}
    return {"data": problem.graph.adjacency(), **nodes}


def timed_fit(arrays: dict[str, Any], epochs: int) -> tuple[float, list[float]]:
    start = time.perf_counter()
    fitted = gcnbench.fit(**arrays, recipe="ogb", epochs=epochs, quiet=True)
    return time.perf_counter() - start, fitted.losses


def main() -> int:
    parser = arguments("fit", __doc__)
    parser.add_argument("--nodes", help="a smaller graph, to try the benchmark out")
    options = parser.parse_args()
    overrides = [*WORKLOAD, f"train.warmup={WARM_UP}", f"train.epochs={EPOCHS}", UNTRACKED]
    if options.nodes:
        overrides += [f"graph.nodes={options.nodes}", "graph.edges_per_node=7"]
    arrays = inputs(overrides)
    timed_fit(arrays, 1)  # compiles or loads the kernels
    rows, ratios, same = [], [], True
    for turn in range(1, TURNS + 1):
        with tempfile.TemporaryDirectory() as folder:
            (result,) = gcnbench.run(*overrides, f"out={folder}", quiet=True)
        if not (result.epoch_mean_seconds and result.losses):
            raise RuntimeError(f"the harness's case ended as {result.status}: {result.error}")
        (short, _), (long, losses) = (timed_fit(arrays, WARM_UP + more) for more in (0, EPOCHS))
        theirs, ours = result.epoch_mean_seconds, (long - short) / EPOCHS
        ratios.append(ours / theirs)
        same &= np.allclose(losses, np.array(result.losses, float), rtol=1e-5)
        seconds = theirs, ours, result.setup_seconds or 0, max(short - WARM_UP * ours, 0)
        rows.append([str(turn), *map(format_seconds, seconds)])
    card, ratio = Scorecard("fit", "fit against the harness"), statistics.median(ratios)
    card.add("An epoch of fit over the harness's", f"{ratio:.2f}×", "at most 1.1×", ratio <= 1.1)
    card.add("The losses", "equal" if same else "different", "equal", same)
    columns = ["Turn", "Harness, epoch", "fit, epoch", "Harness, set-up", "fit, set-up"]
    note = f"On {' '.join(WORKLOAD[:-1])}. fit's set-up includes checking and copying the arrays."
    return card.publish(options.out, Table("Turns", columns, rows, note))


if __name__ == "__main__":
    sys.exit(main())
