"""`gcnbench predict` against real runs 10 times larger than any that it was fitted to."""

import sys

import gcnbench
from bench import held_out
from bench.targets import UNTRACKED, Scorecard, arguments

COMMON = ("engine=fused,torch_tuned,torch,scipy", "train.seconds=1", UNTRACKED)
FITTED = ("graph.nodes=2e4,6e4,2e5", "graph.edges_per_node=1,6", "repeats=2")
HELD_OUT = ("graph.nodes=2e6", "graph.edges_per_node=1,3,6")


def main() -> int:
    out = arguments("prediction", __doc__).parse_args().out
    fitted = gcnbench.run(*COMMON, *FITTED, f"out={out / 'fitted'}")
    trials = []
    for real in gcnbench.run(*COMMON, *HELD_OUT, f"out={out / 'held-out'}"):
        own = [result for result in fitted if result.engine == real.engine]
        (guess,) = gcnbench.predict(own, real.nodes, real.edges)
        trials.append((f"{real.engine}, {real.edges:,} edges", guess, real))
    card = Scorecard("prediction", "Predictions for 2M nodes from a sweep up to 200k")
    return held_out.publish(card, out, trials, (0.1, 0.35))


if __name__ == "__main__":
    sys.exit(main())
