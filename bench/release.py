"""The paper's workload on this checkout and on an earlier commit, which take turns.

It needs the git history. Peers are here too, since a slower peer would flatter `fused`.
"""

import io
import math
import os
import subprocess
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench import Result, load_results
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.results.report.tables import Table

ROOT = Path(__file__).resolve().parents[1]
SWEEPS = (
    "engine=fused graph.nodes=500,5e4,5e5,5e6",
    "engine=torch_tuned,pyg graph.nodes=5e4",
)
ALLOWANCE, SLACK_BYTES = 1.15, 2**20  # for the noise of a shared machine, and of the allocator
SETUP_EDGES, SETUP_SECONDS = 10**7, 3  # the check has loaded the kernels by then


def extract(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit, "gcnbench", "conf"])
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def run(checkout: Path, overrides: str, out: Path) -> list[Result]:
    words = *overrides.split(), "train.seconds=1.5", "train.epochs=1e5", UNTRACKED, f"out={out}"
    env = {**os.environ, "PYTHONPATH": str(checkout)}
    command = sys.executable, "-m", "gcnbench", *words
    subprocess.run(command, cwd=checkout, env=env, check=True, stdout=subprocess.DEVNULL)
    return load_results(out)


def main() -> int:
    parser = arguments("release", __doc__)
    parser.add_argument("--commit", default="308b434")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    by_case: dict[str, tuple[list[Result], list[Result]]] = defaultdict(lambda: ([], []))
    with tempfile.TemporaryDirectory() as folder:
        checkouts = extract(options.commit, Path(folder, "earlier")), ROOT
        for turn in range(options.turns):
            for number, overrides in enumerate(SWEEPS):
                for side in (0, 1) if turn % 2 else (1, 0):
                    out = Path(folder, f"{turn}-{number}-{side}")
                    for result in run(checkouts[side], overrides, out):
                        by_case[result.case_id][side].append(result)

    card, rows = Scorecard("release", f"This checkout against {options.commit}"), []
    for sides in by_case.values():
        first = sides[0][0]
        name = f"{first.engine}, {first.model}, {format_count(first.edges)} edges"
        then, now = (min(r.epoch_median_seconds or 0 for r in side) for side in sides)
        was, peak = (min(r.peak_cpu_bytes or 0 for r in side) for side in sides)
        target = f"at most {ALLOWANCE}×"
        card.add(f"{name}: time", f"{now / then:.2f}×", target, 0 < now <= ALLOWANCE * then)
        met = peak <= ALLOWANCE * was + SLACK_BYTES
        card.add(f"{name}: peak", f"{peak / was:.2f}×", f"{target}, plus 1 MiB", met)
        if (first.engine, first.edges) == ("fused", SETUP_EDGES):
            setup = min(r.setup_seconds or math.inf for r in sides[1])
            wanted = f"at most {SETUP_SECONDS} s"
            card.add(f"{name}: set-up", format_seconds(setup), wanted, setup <= SETUP_SECONDS)
        rows.append([name, *map(format_seconds, (then, now)), *map(format_bytes, (was, peak))])
    columns = ["Case", "Epoch before", "Epoch now", "Peak before", "Peak now"]
    note = f"Each figure is the lowest of {options.turns} turns; an epoch is a turn's median."
    return card.publish(options.out, Table("Cases", columns, rows, note))


if __name__ == "__main__":
    sys.exit(main())
