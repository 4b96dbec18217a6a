"""Kill sweeps at seeded moments, resume them, and check that nothing is lost or doubled."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil

from bench.targets import Scorecard, arguments
from gcnbench.results.report.tables import Table

CASES, EPOCHS, WARMUP = 12, 5, 2
SWEEP = (
    sys.executable, "-m", "gcnbench", "engine=scipy", "graph.nodes=300", f"seed=range({CASES})",
    f"train.epochs={EPOCHS}", "out=out", "cache_dir=cache", "tracking.uri=sqlite:///mlflow.db",
)  # fmt: skip
BLOWS = ("SIGKILL to the parent", "SIGKILL to a child", "SIGTERM to the parent")
MARK, KILLS_PER_FOLDER = "GCNBENCH_SOAK", 12
MOMENTS = {"while starting": 4.0, "after a new result": 0.7}  # and the longest wait, in seconds


def start(folder: Path) -> subprocess.Popen[bytes]:
    env = {**os.environ, MARK: str(folder)}
    return subprocess.Popen(
        SWEEP, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def strike(folder: Path, blow: str, moment: str, rng: random.Random) -> bool:
    """Start the sweep and hit it. False if it ended first, or had no child to hit."""
    before, process = finished(folder), start(folder)
    while "result" in moment and process.poll() is None and finished(folder) == before:
        time.sleep(0.005)
    with suppress(subprocess.TimeoutExpired):
        process.wait(MOMENTS[moment] * rng.random() ** 2)
        return False
    hit = True
    if "child" in blow:
        try:
            rng.choice(psutil.Process(process.pid).children()).kill()
        except (IndexError, psutil.NoSuchProcess):
            hit = False
        time.sleep(0.5)  # let the parent deal with it, then cut the wait short
    process.send_signal(signal.SIGTERM if "SIGTERM" in blow else signal.SIGKILL)
    process.wait(120)
    return hit


def survivors(folder: Path) -> int:
    for _ in range(50):
        marks = ((p.info["environ"] or {}).get(MARK) for p in psutil.process_iter(["environ"]))
        if not (count := sum(mark == str(folder) for mark in marks)):
            break
        time.sleep(0.1)
    return count


def finished(folder: Path) -> set[str]:
    file = folder / "out/results.jsonl"
    whole = file.read_text().split("\n")[:-1] if file.exists() else []
    return {line for line in whole if json.loads(line)["status"] == "ok"}


def runs_match(folder: Path) -> bool:
    """One finished run for each result, with every loss."""
    with closing(sqlite3.connect(folder / "mlflow.db")) as store:
        runs = store.execute(
            "SELECT t.value, r.status,"
            " (SELECT count(*) FROM metrics m WHERE m.run_uuid = r.run_uuid AND m.key = 'loss')"
            " FROM runs r JOIN tags t ON t.run_uuid = r.run_uuid"
            " WHERE t.key = 'case_id' AND r.lifecycle_stage = 'active'"
        ).fetchall()
    ids = [json.loads(line)["case_id"] for line in finished(folder)]
    return len(ids) == CASES and sorted(runs) == sorted(
        (i, "FINISHED", EPOCHS + WARMUP) for i in ids
    )


def main() -> int:
    parser = arguments("soak", __doc__)
    parser.add_argument("--kills", type=int, default=100)
    options, rng = parser.parse_args(), random.Random(0)
    dealt: Counter[tuple[str, str]] = Counter()
    lost = left = mismatched = folders = 0
    while dealt.total() < options.kills:
        with tempfile.TemporaryDirectory() as name:
            folder, folders = Path(name), folders + 1
            seen: set[str] = set()
            for _ in range(min(KILLS_PER_FOLDER, options.kills - dealt.total())):
                kind = rng.choice(BLOWS), rng.choice(list(MOMENTS))
                dealt[kind] += strike(folder, *kind, rng)
                left += survivors(folder)
                seen |= finished(folder)
                if len(seen) >= CASES:
                    break
            mismatched += not (start(folder).wait(300) == 0 and runs_match(folder))
            lost += len(seen - finished(folder))
    card = Scorecard("soak", f"{dealt.total()} kills in {folders} sweeps")
    card.add("Finished results lost or run again", str(lost), "0", not lost)
    card.add("Processes left behind", str(left), "0", not left)
    card.add("Sweeps without exactly one whole run per case", str(mismatched), "0", not mismatched)
    rows = [[*kind, str(count)] for kind, count in sorted(dealt.items())]
    return card.publish(options.out, Table("Kills", ["Kind", "Moment", "Count"], rows))


if __name__ == "__main__":
    sys.exit(main())
