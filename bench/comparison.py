"""`gcnbench compare` on identical set-ups, and on one with a planted 30% slowdown."""

import os
import sys
from itertools import pairwise
from pathlib import Path

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.result import Result
from gcnbench.results.analysis.intervals import geometric_mean
from gcnbench.results.report.tables import Table
from gcnbench.results.report.wording import format_estimate
from gcnbench.units import format_seconds

COMPARISONS, PLANTED_EVERY = 20, 4
# One thread, as docs/comparing.md advises: how fast two virtual cores talk changes by the minute.
CASE = ("engine=slowed", "threads=1", "train.epochs=2000", "repeats=5", UNTRACKED)


def main() -> int:
    out = arguments("comparison", __doc__).parse_args().out
    rows = []

    def sweep(name: str, slowdown: float) -> list[Result]:
        os.environ["BENCH_SLOWDOWN"] = str(slowdown)
        plugins = Path(__file__).parent / "plugins"
        results = gcnbench.run(*CASE, f"out={out / name}", config_dirs=[plugins], quiet=True)
        medians = [result.epoch_median_seconds or 0 for result in results]
        rows.append([name, format_estimate(geometric_mean(medians), format_seconds)])
        return results

    same, found = [], []
    for number in range(COMPARISONS + 1):
        same.append(sweep(f"same-{number}", 1))
        if number % PLANTED_EVERY == 1:
            found.append(bool(gcnbench.compare(same[-1], sweep(f"slowed-{number}", 1.3))))
    alarms = sum(bool(gcnbench.compare(old, new)) for old, new in pairwise(same))
    card = Scorecard("comparison", "False alarms and a planted slowdown")
    card.add("False alarms", f"{alarms} of {COMPARISONS}", "at most 1", alarms <= 1)
    card.add("A 30% slowdown is found", f"{sum(found)} of {len(found)}", "all", all(found))
    note = "Each sweep is compared with the last unslowed one before it."
    return card.publish(out, Table("Sweeps, in order", ["Sweep", "Epoch"], rows, note))


if __name__ == "__main__":
    sys.exit(main())
