"""The generators at 10M edges, and `fused` on skewed graphs."""

import sys
import time
import tracemalloc

from bench.contest import FUSED, Entrant
from bench.inputs import dataset_of
from bench.peers import lead, measure
from bench.targets import Scorecard, arguments
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.graphs.dataset import describe
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.report.tables import Table

GENERATORS, SKEWED = "random,power_law,rmat,small_world,blocks", ("power_law", "rmat")
MOST_OVER_UNIFORM = 15  # of the time that the uniform generator takes
MOST_OVER_RESULT = 8  # of the memory that the finished graph takes


def generate(card: Scorecard) -> Table:
    plan = make_plan(
        [f"graph={GENERATORS}", "graph.nodes=1e6", "graph.edges=1e7", "graph.features=0"]
    )
    rows, uniform = [], 0.0
    for case in (planned.case for planned in plan.cases):
        name = case.graph.name
        tracemalloc.start()
        start = time.perf_counter()
        dataset = dataset_of(case)
        took, (kept, peak) = time.perf_counter() - start, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        uniform, found = uniform or took, describe(dataset)
        sizes = f"{found['edges']:,}", f"{found['max_degree']:,}"
        rows.append([name, *sizes, format_seconds(took), format_bytes(peak)])
        if name != "random":
            card.at_most(f"{name}: time over random's", took / uniform, MOST_OVER_UNIFORM)
            card.at_most(f"{name}: peak over the graph's size", peak / kept, MOST_OVER_RESULT)
    return Table("Generating 1M nodes", ["Graph", "Edges", "Top degree", "Time", "Peak"], rows)


def main() -> int:
    out = arguments("topologies", __doc__).parse_args().out
    card, rows = Scorecard("topologies", "Generators and skewed graphs"), []
    for graph in SKEWED:
        keys = f"graph={graph}", "graph.nodes=5e5", "graph.labels=random"
        engines = measure(out / "skewed", [FUSED, Entrant("torch_tuned")], 3, *keys)
        first = engines["fused"].first
        card.at_least(f"{first.graph}: fused over torch_tuned", lead(engines, "torch_tuned"), 3)
        times = (format_seconds(engines[name].seconds) for name in ("fused", "torch_tuned"))
        rows.append([first.graph, f"{first.max_degree:,}", *times])
    epochs = Table("An epoch at 1M edges", ["Graph", "Top degree", "fused", "torch_tuned"], rows)
    return card.publish(out, epochs, generate(card))


if __name__ == "__main__":
    sys.exit(main())
