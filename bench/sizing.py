"""`gcnbench size` on `fused`, against real runs of the same cases."""

import json
import subprocess
import sys
import time
from pathlib import Path

import gcnbench
from bench import held_out
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.harness.sizing.answer import Answer

MOST_SECONDS = 10
LARGEST = "+shape=papers100m +recipe=ogb"  # which is only asked about
CASES = [
    "+shape=arxiv +recipe=ogb graph.nodes=4e5 model=sage",
    "+shape=arxiv +recipe=ogb graph.nodes=3e5 model=gat",
    "+shape=arxiv +recipe=ogb graph.nodes=5e5 precision=bfloat16",
    "+shape=arxiv +recipe=ogb graph.nodes=6e5 mode=inference",
    "+shape=flickr +recipe=ogb graph.nodes=3e5 graph=power_law model=gin",
    "+shape=products +recipe=ogb graph.nodes=8e5 graph=power_law",
    "+shape=products +recipe=ogb graph.nodes=5e5 limits.memory=1GiB limits.disk=8GiB",
    "+shape=papers100m +recipe=ogb graph.nodes=3e6 model.layers=2 model.norm=null",
    "graph.nodes=4e6 graph.edges_per_node=3",
    "graph.nodes=1e6 graph.edges_per_node=8 model.layers=3 model.dropout=0.5",
]


def estimate(case: str, out: Path) -> tuple[Answer, float]:
    """And the seconds that the command took."""
    words = "size", "--json", *case.split(), UNTRACKED, f"out={out}"
    start = time.perf_counter()
    (answer,) = json.loads(subprocess.check_output([sys.executable, "-m", "gcnbench", *words]))
    return Answer(**answer), time.perf_counter() - start


def main() -> int:
    out = arguments("sizing", __doc__).parse_args().out
    trials, seconds = list[held_out.Trial](), [estimate(LARGEST, out / "probes")[1]]
    for number, case in enumerate(CASES):
        guess, taken = estimate(case, out / "probes")
        (real,) = gcnbench.run(
            case.split(), "train.seconds=3", UNTRACKED, f"out={out / str(number)}"
        )
        trials.append((case, guess, real))
        seconds.append(taken)
    card = Scorecard("sizing", "Estimates from the plan")
    slowest = max(seconds)
    card.add(
        "Slowest answer", f"{slowest:.1f} s", f"under {MOST_SECONDS} s", slowest < MOST_SECONDS
    )
    return held_out.publish(card, out, trials, (0.03, 0.25), (1, 0.9))


if __name__ == "__main__":
    sys.exit(main())
