"""`gcnbench.fit` in this process against `engine=fused` in the harness, taking turns.

`fit` does not time its epochs, so its figure is the difference between a long and a short call.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import gcnbench
from bench.inputs import problem_of
from bench.targets import UNTRACKED, Scorecard, arguments
from bench.turns import Turns
from gcnbench.base.units import format_seconds
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.report.tables import Table

WORKLOAD = ("+shape=arxiv", "+recipe=ogb", "engine=fused")
WARM_UP, EPOCHS, TURNS = 2, 6, 3


class Training(NamedTuple):
    epoch_seconds: float
    setup_seconds: float
    losses: Any


def inputs(overrides: list[str]) -> dict[str, Any]:
    """The arrays that the harness makes for the case."""
    (planned,) = make_plan(overrides).cases
    problem = problem_of(planned.case)
    nodes = {"features": problem.features, "labels": problem.labels, "train": problem.train_mask}
    return {"data": problem.graph.adjacency(), **nodes}


def timed_fit(arrays: dict[str, Any], epochs: int) -> tuple[float, list[float]]:
    start = time.perf_counter()
    fitted = gcnbench.fit(**arrays, recipe="ogb", epochs=epochs, quiet=True)
    return time.perf_counter() - start, fitted.losses


def by_fit(arrays: dict[str, Any]) -> Training:
    (short, _), (long, losses) = (timed_fit(arrays, WARM_UP + more) for more in (0, EPOCHS))
    epoch = (long - short) / EPOCHS
    return Training(epoch, max(short - WARM_UP * epoch, 0), losses)


def by_harness(overrides: list[str]) -> Training:
    with tempfile.TemporaryDirectory() as folder:
        (result,) = gcnbench.run(*overrides, f"out={folder}", quiet=True)
    if not (result.epoch_mean_seconds and result.losses):
        raise RuntimeError(f"the harness's case ended as {result.status}: {result.error}")
    return Training(result.epoch_mean_seconds, result.setup_seconds or 0, result.losses)


def main() -> int:
    parser = arguments("fit", __doc__)
    parser.add_argument("--nodes", help="a smaller graph, to try the benchmark out")
    options = parser.parse_args()
    overrides = [*WORKLOAD, f"train.warmup={WARM_UP}", f"train.epochs={EPOCHS}", UNTRACKED]
    if options.nodes:
        overrides += [f"graph.nodes={options.nodes}", "graph.edges_per_node=7"]
    arrays = inputs(overrides)
    timed_fit(arrays, 1)  # compiles or loads the kernels
    turns: Turns[Callable[[], Training], Training] = Turns(lambda train: train())
    taken = turns.take(partial(by_harness, overrides), partial(by_fit, arrays), times=TURNS)
    rows, ratios, same = [], [], True
    for turn, (theirs, ours) in enumerate(zip(*taken.values(), strict=True), 1):
        ratios.append(ours.epoch_seconds / theirs.epoch_seconds)
        same &= np.allclose(ours.losses, np.array(theirs.losses, float), rtol=1e-5)
        seconds = theirs.epoch_seconds, ours.epoch_seconds, theirs.setup_seconds, ours.setup_seconds
        rows.append([str(turn), *map(format_seconds, seconds)])
    card, ratio = Scorecard("fit", "fit against the harness"), statistics.median(ratios)
    card.add("An epoch of fit over the harness's", f"{ratio:.2f}×", "at most 1.1×", ratio <= 1.1)
    card.add("The losses", "equal" if same else "different", "equal", same)
    columns = ["Turn", "Harness, epoch", "fit, epoch", "Harness, set-up", "fit, set-up"]
    note = f"On {' '.join(WORKLOAD[:-1])}. fit's set-up includes checking and copying the arrays."
    return card.publish(options.out, Table("Turns", columns, rows, note))


if __name__ == "__main__":
    sys.exit(main())
