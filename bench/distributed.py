"""One graph on several ranks: the same losses, less memory each, a quick end after a kill, and a
model of memory and traffic held against real runs."""

import itertools
import math
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil

import gcnbench
from bench.targets import UNTRACKED, Scorecard, arguments
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.harness.case import Case
from gcnbench.harness.runner.planning import make_plan
from gcnbench.harness.sizing.ranks import Rank, estimate
from gcnbench.results.record import Result
from gcnbench.results.report.tables import Table

ARXIV = "+shape=arxiv", "+recipe=ogb", "model=sage"
FEWEST, MOST = 2, 8  # ranks
MODELLED = [  # beside the runs of the other parts
    ["graph.nodes=4e5", "graph.edges_per_node=16", "engine.workers=3"],
    ["+shape=arxiv", "+recipe=ogb", "model=gat", "graph.nodes=8e4", "engine.workers=4"],
]
LIMITED = "graph.nodes=4e6", "limits.memory=1200MiB"
UNEVEN = "graph=power_law", "graph.nodes=20011", "graph.labels=random", "train.epochs=100"
# The features and classes of ogbn-papers100M. Node numbers are int32, which bounds the nodes.
LARGE = "+shape=papers100m", "+recipe=ogb"
LARGE_SIZES = [(200_000_000, 10**10), (2_000_000_000, 10**11)]
RANDOM = "A uniform random graph has neither the hubs nor the locality of a real one."


class Run(NamedTuple):
    result: Result
    modelled: Rank
    loopback_bytes: float  # in an epoch, as Linux counts them


def run(*words: str) -> list[Result]:
    with tempfile.TemporaryDirectory() as out:
        short = "train.epochs=3", "train.warmup=1"
        return gcnbench.run(*short, *words, UNTRACKED, f"out={out}", quiet=True)


def case_of(*words: str) -> Case:
    return make_plan(words).cases[0].case


def on_ranks(*words: str) -> Run:
    case, before = case_of("engine=distributed", *words), _loopback_bytes()
    (result,) = run("engine=distributed", *words)
    seen = (_loopback_bytes() - before) / len(result.losses or [None])
    return Run(result, estimate(case, case.ranks), seen)


def _largest_gap(first: Result, second: Result) -> float:
    pairs = zip(first.losses or [], second.losses or [], strict=False)
    return max((abs((a or math.inf) - (b or 0)) for a, b in pairs), default=math.inf)


def falling_memory(card: Scorecard) -> list[Run]:
    runs = [on_ranks(*ARXIV, f"engine.workers={workers}") for workers in (FEWEST, MOST)]
    few, many = (own.result for own in runs)
    what = f"sage with the ogb recipe on the arxiv shape: a rank's peak at {MOST} ranks"
    if not (few.status == many.status == "ok" and few.peak_cpu_bytes and many.peak_cpu_bytes):
        card.add(what, str(few.error or many.error), "ok", False)
        return []
    share = many.peak_cpu_bytes / few.peak_cpu_bytes
    peaks = f"{format_bytes(many.peak_cpu_bytes)} of {format_bytes(few.peak_cpu_bytes)}"
    card.add(f"{what} against {FEWEST}", f"{share:.2f}×, {peaks}", "at most 0.5×", share <= 0.5)
    seconds = " and ".join(format_seconds(own.epoch_median_seconds) for own in (few, many))
    card.report(f"Its epoch on {FEWEST} and on {MOST} ranks", seconds)
    gap = _largest_gap(few, many)
    card.add("The largest gap between their losses", f"{gap:.1e}", "under 1e-3", gap < 1e-3)
    return runs


def same_losses(card: Scorecard) -> None:
    fused, ranks = run(*UNEVEN, "engine=fused,distributed", "engine.workers=3")
    gap, epochs = _largest_gap(fused, ranks), len(ranks.losses or [])
    parts = " + ".join(f"{count:,}" for count in ranks.rank_nodes or [])
    what = f"Largest gap to fused's loss in {epochs} epochs, power-law graph, {parts} nodes"
    card.add(what, f"{gap:.1e}", "under 1e-4", gap < 1e-4)


def past_one_process(card: Scorecard) -> Run:
    (fused,), ranks = run(*LIMITED, "engine=fused"), on_ranks(*LIMITED, "engine.workers=4")
    for result, who, wanted in (fused, "fused", "oom"), (ranks.result, "4 ranks", "ok"):
        peak = f", {format_bytes(result.peak_cpu_bytes)}" if result.peak_cpu_bytes else ""
        what = f"{format_count(result.edges)} edges within {format_bytes(result.limit_bytes)}"
        card.add(f"{what} a process: {who}", result.status + peak, wanted, result.status == wanted)
    return ranks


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


def model_against_runs(card: Scorecard, runs: list[Run]) -> Table:
    rows = []
    errors: dict[str, list[float]] = {"peak": [], "traffic": [], "counter": []}
    for result, rank, seen in runs:
        sizes = [result.model, format_count(result.nodes), format_count(result.edges)]
        if not (result.peak_cpu_bytes and result.rank_exchanged_bytes):
            card.add(", ".join(sizes), result.status, "ok", False)
            continue
        sent = statistics.fmean(result.rank_exchanged_bytes)
        errors["peak"].append(rank.peak_bytes / result.peak_cpu_bytes - 1)
        errors["traffic"].append(rank.sent_bytes / sent - 1)
        # Linux also counts the check and the set-up, in which features may be exchanged.
        if not result.config["graph"]["features"]:
            errors["counter"].append(sum(result.rank_exchanged_bytes) / seen - 1)
        counts = result.peak_cpu_bytes, rank.peak_bytes, sent, rank.sent_bytes
        rows.append([
            *sizes, str(result.workers), *(format_bytes(round(count)) for count in counts),
            format_seconds(result.epoch_median_seconds), format_seconds(result.wait_seconds),
        ])  # fmt: skip
    for name, what, most in (
        ("peak", "The model's peak against the measured one", 0.1),
        ("traffic", "The model's traffic against the recorded one", 0.02),
        ("counter", "The recorded traffic against Linux's count on loopback", 0.05),
    ):
        if errors[name]:
            worst = max(errors[name], key=abs)
            card.add(what, f"{worst:+.1%} at worst", f"within {most:.0%}", abs(worst) <= most)
    columns = "Model", "Nodes", "Edges", "Ranks", "Peak", "Modelled", "Sent per epoch", "Modelled"
    note = f"All ranks share one machine's cores, so the times say nothing of a cluster. {RANDOM}"
    return Table("Per rank, measured", [*columns, "Epoch", "Waiting"], rows, note)


def large_graphs() -> Table:
    cases = case_of(), case_of(*LARGE, "model=sage")
    rows = []
    for (nodes, edges), machines in itertools.product(LARGE_SIZES, (8, 16, 32, 64)):
        sized = (replace(own, graph=replace(own.graph, nodes=nodes, edges=edges)) for own in cases)
        ranks = [estimate(case, machines) for case in sized]
        counts = (count for rank in ranks for count in (rank.peak_bytes, rank.sent_bytes))
        sizes = format_count(edges), format_count(nodes), str(machines)
        rows.append([*sizes, *(format_bytes(round(count)) for count in counts)])
    columns = ["Edges", "Nodes", "Machines"]
    columns += [f"{name}: {what}" for name in ("gcn", "sage") for what in ("peak", "sent")]
    note = (
        "Estimates from the model alone, for one rank on each machine and one epoch. None of these "
        "has been run. The gcn is the paper's model. The sage has the ogb recipe, 128 features and "
        f"172 classes. {RANDOM}"
    )
    return Table("Per rank, estimated for 10 and 100 billion edges", columns, rows, note)


def main() -> int:
    parser = arguments("distributed", __doc__)
    parser.add_argument(
        "--arxiv-only", action="store_true", help=f"Only sage on {FEWEST} and {MOST} ranks"
    )
    options = parser.parse_args()
    card = Scorecard("distributed", "One graph on several ranks")
    runs = falling_memory(card)
    if not options.arxiv_only:
        same_losses(card)
        runs += [past_one_process(card), *(on_ranks(*words) for words in MODELLED)]
        killed_rank(card)
    return card.publish(options.out, model_against_runs(card, runs), large_graphs())


if __name__ == "__main__":
    sys.exit(main())
