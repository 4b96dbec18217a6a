"""`fused` against `torch_tuned` on every model.

For most models the two differ only in the sparse product, by less than a shared machine's speed
changes between processes. So here they share a process, and take turns epoch by epoch.
"""

import statistics
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench.inputs import problem_of
from bench.targets import Scorecard, arguments
from bench.turns import Turns
from gcnbench.base.units import format_seconds
from gcnbench.harness.case import Case
from gcnbench.harness.process.supervise import Job, supervise
from gcnbench.harness.runner.planning import make_plan
from gcnbench.harness.worker.jobs import Report, job
from gcnbench.harness.worker.measure import load_engine
from gcnbench.results.report.tables import Table
from gcnbench.training.engine import no_lap

OTHERS = "mlp sgc first_order_term single_parameter first_order chebyshev sage gin gat"
MODELS = (
    *(f"model={name}" for name in (*OTHERS.split(), "sage_sampled", "fastgcn")),
    "model.residual=true model.layers=3",
    "model.drop_edge=0.3",
    "model.learn_self_loop=true",
)
WORKLOAD = ("graph=blocks", "graph.nodes=5e4", "graph.edges_per_node=8", "engine=fused,torch_tuned")
WARM_UP, LEAST_EPOCHS, SECONDS = 2, 7, 3


def timed_epoch(engine: Any) -> float:
    start = time.perf_counter()
    engine.step(no_lap)
    return time.perf_counter() - start


@job
def take_turns(request: dict[str, Any], report: Report) -> None:
    cases = map(Case.from_dict, request["cases"])
    engines = [load_engine(case.engine)(problem_of(case)) for case in cases]
    Turns(timed_epoch).take(*engines, times=WARM_UP)
    turns = Turns(timed_epoch)
    while turns.count < LEAST_EPOCHS or sum(map(sum, turns.taken.values())) < SECONDS:
        turns.take(*engines)
    report(times=list(turns.taken.values()))


def main() -> int:
    out = arguments("models", __doc__).parse_args().out
    card, rows = Scorecard("models", "fused on the GCN family"), []
    for keys in MODELS:
        cases = [planned.case for planned in make_plan([*WORKLOAD, *keys.split()]).cases]
        env = {**cases[-1].engine.env, "PYTHONPATH": str(Path(__file__).parents[1])}
        request = {"cases": [asdict(case) for case in cases]}
        found = supervise(Job("bench.models:take_turns", request, 600, env=env))
        if not found.ok:
            raise RuntimeError(f"{keys}: {found.error}")
        factor = statistics.median(
            theirs / ours for ours, theirs in zip(*found.measurements["times"], strict=True)
        )
        card.add(keys, f"{factor:.2f}×", "at least 1×", factor >= 1)
        rows.append(
            [keys, *(format_seconds(statistics.median(own)) for own in found.measurements["times"])]
        )
    note = f"On {' '.join(WORKLOAD[:-1])}. A target's figure is the median ratio of two turns."
    return card.publish(out, Table("Time per epoch", ["Model", "fused", "torch_tuned"], rows, note))


if __name__ == "__main__":
    sys.exit(main())
