"""One graph on several ranks: the same losses, less memory each, a quick end after a kill, and a
model of memory and traffic held against real runs."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.harness.sizing.ranks import estimate
from gcnbench.results.record import Result
from gcnbench.results.report.tables import Table

PAPER = "graph.nodes=1e6"
MODELLED = [
    *([PAPER, f"engine.workers={workers}"] for workers in (1, 2, 4, 8)),
    ["graph.nodes=4e5", "graph.edges_per_node=16", "engine.workers=4"],
    ["graph.nodes=6e5", "model.hidden=64", "model.layers=3", "engine.workers=3"],
]
LIMITED = "graph.nodes=4e6", "limits.memory=1200MiB"
UNEVEN = "graph=power_law", "graph.nodes=20011", "graph.labels=random", "train.epochs=100"
BILLION = [(500_000_000, 10**9), (62_500_000, 10**9)]


def run(*words: str) -> list[Result]:
    with tempfile.TemporaryDirectory() as out:
        return gcnbench.run("train.epochs=10", *words, UNTRACKED, f"out={out}", quiet=True)


def same_losses(card: Scorecard) -> None:
    fused, *others = run(*UNEVEN, "engine=fused,distributed", "engine.workers=2,3")
    for result in others:
        pairs = zip(fused.losses or [], result.losses or [], strict=True)
        gap = max(abs((a or 0) - (b or 0)) for a, b in pairs)
        parts = " + ".join(f"{count:,}" for count in result.rank_nodes or [])
        what = f"Largest gap to fused's loss in 102 epochs, power-law graph, {parts} nodes"
        card.add(what, f"{gap:.1e}", "under 1e-4", gap < 1e-4)


def past_one_process(card: Scorecard) -> None:
    results = run(*LIMITED, "engine=fused,distributed", "engine.workers=4", "train.epochs=3")
    for result, who, wanted in zip(results, ("fused", "4 ranks"), ("oom", "ok"), strict=True):
        peak = f", {format_bytes(result.peak_cpu_bytes)}" if result.peak_cpu_bytes else ""
        what = f"{format_count(result.edges)} edges within {format_bytes(result.limit_bytes)}"
        card.add(f"{what} a process: {who}", result.status + peak, wanted, result.status == wanted)


def _wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the case with the killed rank is stuck")
        time.sleep(0.01)


def killed_rank(card: Scorecard) -> None:
    with tempfile.TemporaryDirectory() as out:
        words = "engine=distributed", "engine.workers=3", "train.epochs=1e8", UNTRACKED
        command = [sys.executable, "-m", "gcnbench", *words, f"out={out}"]
        before = _loopback_bytes()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as parent:
            try:
                _wait_for(lambda: _loopback_bytes() - before > 2**27)  # well into the epochs
                ranks, start = psutil.Process(parent.pid).children(), time.perf_counter()
                ranks[1].kill()
                _wait_for(Path(out, "results.jsonl").exists)
                seconds, left = time.perf_counter() - start, sum(r.is_running() for r in ranks)
            finally:
                parent.kill()
    measured = f"{format_seconds(seconds)}, {left} ranks left"
    what = "From killing one of 3 ranks to the stored result"
    card.add(what, measured, "under 5 s, none left", seconds < 5 and not left)


def _loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def model_against_runs(card: Scorecard) -> Table:
    rows = []
    errors: dict[str, list[float]] = {"peak": [], "traffic": [], "counter": []}
    for words in MODELLED:
        before = _loopback_bytes()
        (result,) = run("engine=distributed", *words)
        seen = (_loopback_bytes() - before) / len(result.losses or [])
        model, workers = result.config["model"], result.workers or 1
        widths = [*[model["hidden"]] * (model["layers"] - 1), result.config["graph"]["classes"]]
        rank = estimate(result.nodes, result.edges, workers, widths)
        sent = statistics.fmean(result.rank_exchanged_bytes or [])
        errors["peak"].append(rank.peak_bytes / (result.peak_cpu_bytes or 0) - 1)
        if workers > 1:
            errors["traffic"].append(rank.sent_bytes / sent - 1)
            errors["counter"].append(sent * workers / seen - 1)
        sizes = result.peak_cpu_bytes or 0, rank.peak_bytes, sent, rank.sent_bytes
        rows.append([
            format_count(result.nodes), format_count(result.edges), ", ".join(map(str, widths)),
            str(workers), *(format_bytes(round(size)) for size in sizes),
            format_seconds(result.epoch_median_seconds), format_seconds(result.wait_seconds),
        ])  # fmt: skip
    for name, what, most in (
        ("peak", "The model's peak against the measured one", 0.1),
        ("traffic", "The model's traffic against the recorded one", 0.02),
        ("counter", "The recorded traffic against Linux's count on loopback", 0.05),
    ):
        worst = max(errors[name], key=abs)
        card.add(what, f"{worst:+.1%} at worst", f"within {most:.0%}", abs(worst) <= most)
    columns = "Nodes", "Edges", "Widths", "Ranks", "Peak", "Modelled", "Sent per epoch", "Modelled"
    note = "All ranks share one machine's cores, so the times say nothing of a cluster."
    return Table("Per rank, measured", [*columns, "Epoch", "Waiting"], rows, note)


def a_billion_edges() -> Table:
    rows = [
        [
            format_count(nodes),
            str(machines),
            *(format_count(round(count)) for count in (rank.own_rows, rank.fetched_rows)),
            *(format_bytes(round(size)) for size in (rank.peak_bytes, rank.sent_bytes)),
        ]
        for nodes, edges in BILLION
        for machines in (8, 16, 32, 64)
        for rank in [estimate(nodes, edges, machines, [32, 2])]
    ]
    columns = ["Nodes", "Machines", "Own rows", "Fetched rows", "Peak", "Sent per epoch"]
    note = "From the model alone, for one rank on each machine. None of these has been run."
    return Table("Per rank, estimated for a billion edges", columns, rows, note)


def main() -> int:
    out = arguments("distributed", __doc__).parse_args().out
    card = Scorecard("distributed", "One graph on several ranks")
    same_losses(card)
    past_one_process(card)
    killed_rank(card)
    return card.publish(out, model_against_runs(card), a_billion_edges())


if __name__ == "__main__":
    sys.exit(main())
