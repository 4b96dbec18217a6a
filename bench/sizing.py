"""`gcnbench size` against real runs that are 10 times larger than its largest probe."""

import math
import sys
from pathlib import Path

import gcnbench
from bench import held_out
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.harness.config.compose import ConfigFiles
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.planning import plan_sweep
from gcnbench.harness.runner.session import open_session
from gcnbench.harness.sizing.answer import Answer, answer_for
from gcnbench.harness.sizing.ladder import Ladder
from gcnbench.harness.sizing.search import probes_for
from gcnbench.harness.sizing.stalls import GatherRates
from gcnbench.harness.sizing.targets import SizeSweep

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


def estimate(keys: list[str], out: Path, rates: GatherRates) -> Answer:
    """From three probes, spaced as the command spaces them when its budget ends at the last."""
    plan = plan_sweep(SizeSweep([*keys, UNTRACKED, f"out={out}"], ConfigFiles([])))
    with open_session(plan.settings, Display(quiet=True)) as session:
        ladder = Ladder(probes_for(plan.cases[0], None, session), session, "")
        for smaller in 4, 2, 0:
            halvings = math.log2(REACH) + smaller
            ladder.rungs[halvings] = ladder.measure(ladder.probes, halvings)  # type: ignore
    case = plan.cases[0].case
    costs = ladder.costs(rates.stalls(case))
    assert costs
    return answer_for(case, "", costs, ladder.probes.memory)


def main() -> int:
    parser = arguments("sizing", __doc__)
    parser.add_argument("--tuning", action="store_true", help="the cases to choose constants on")
    options, rates = parser.parse_args(), GatherRates()
    trials: list[held_out.Trial] = []
    for number, case in enumerate(TUNING if options.tuning else HELD_OUT):
        out = options.out / str(number)
        guess = estimate(case.split(), out / "probes", rates)
        (real,) = gcnbench.run(case.split(), "train.seconds=3", UNTRACKED, f"out={out / 'real'}")
        trials.append((case, guess, real))
    card = Scorecard("sizing", f"Estimates for {REACH} times the largest probe")
    return held_out.publish(card, options.out, trials, (0.05, 0.25))


if __name__ == "__main__":
    sys.exit(main())
