"""Find the largest graph.nodes within limits.memory, for each engine, by real runs."""

from gcnbench.cli.arguments import Parser
from gcnbench.config.planning import make_capacity_plan
from gcnbench.result import FAILURES
from gcnbench.runner.capacity import find_capacities
from gcnbench.runner.display import Display


def run(words: list[str]) -> int:
    parser = Parser("capacity", __doc__)
    parser.add_overrides()
    options = parser.parse_intermixed_args(words)
    found = find_capacities(make_capacity_plan(options.overrides, options.config_dir), Display())
    return int(any(capacity.stopped_by in FAILURES for capacity in found))
