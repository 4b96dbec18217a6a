"""What the harness itself costs: per case, to start, to plan and to report."""

import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_seconds
from gcnbench.results.report.tables import Table

TINY = ("graph.nodes=100", "train.epochs=3", "repeats=5", UNTRACKED)


def timed(*words: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "gcnbench", *words], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> int:
    out = arguments("overhead", __doc__).parse_args().out
    card = Scorecard("overhead", "The harness's own cost")
    with tempfile.TemporaryDirectory() as folder:
        results = gcnbench.run("engine=fused,scipy,torch", *TINY, f"out={folder}", quiet=True)
        walls = {
            name: statistics.median(r.wall_seconds or 0 for r in results if r.engine == name)
            for name in ("fused", "scipy", "torch")
        }
        # 10,000 results of 100 epochs, each a case of its own.
        lines = (
            replace(
                result, case_id=f"{result.engine}{n}", nodes=100 + n, edges=(100 + n) * (1 + n % 3),
                epoch_seconds=(result.epoch_seconds or [])[:1] * 100, losses=[0.6931] * 102,
            ).to_json() + "\n"
            for n in range(5000)
            for result in results[:2]
        )  # fmt: skip
        Path(folder, "results.jsonl").write_text("".join(lines))
        plan = "--plan", "engine=fused,torch", "graph.nodes=range(1000,501000,1000)"
        for what, seconds, most in (
            ("gcnbench --help", timed("--help"), 2),
            ("Planning 1,000 cases", timed(*plan), 10),
            ("A report on 10,000 results", timed("report", folder), 20),
        ):
            card.add(what, format_seconds(seconds), f"under {most} s", seconds < most)
    rows = [[name, format_seconds(seconds)] for name, seconds in walls.items()]
    note = "Starting the child, its imports, loading compiled kernels and the correctness check."
    return card.publish(out, Table("One tiny case", ["Engine", "Wall time"], rows, note))


if __name__ == "__main__":
    sys.exit(main())
