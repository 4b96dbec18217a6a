"""Find the largest graph.nodes within limits.memory, for each engine, by real runs."""

from gcnbench.cli.arguments import Parser
from gcnbench.config.planning import make_capacity_plan
from gcnbench.harness.capacity import find_capacities
from gcnbench.harness.display import Display
from gcnbench.result import FAILURES


def run(words: list[str]) -> int:
    parser = Parser("capacity", __doc__)
    parser.add_overrides()
    options = parser.parse_intermixed_args(words)
    found = find_capacities(make_capacity_plan(options.overrides, options.config_dir), Display())
    return int(any(capacity.stopped_by in FAILURES for capacity in found))
