"""`fused` against its peers, and every engine against the memory-bandwidth floor.

Engines take turns within each repeat. Set GCNBENCH_DGL_PYTHON for DGL: without it, the targets
that name DGL count as missed. The same --out resumes.
"""

import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.bandwidth import Floor, floor
from bench.contest import Entrant, Entry, contest
from bench.targets import Scorecard, arguments
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.results.report.tables import Table

RIVALS = ("torch_tuned", "pyg", "pyg_sparse", "dgl")  # those that the targets name
FAST = tuple(map(Entrant, ("fused", "torch_bag", *RIVALS)))
ALL = *FAST, Entrant("torch"), Entrant("scipy")
FEATURES = (
    "graph.nodes=170000", "graph.edges_per_node=7", "graph.features=128", "graph.classes=40",
    "graph.labels=random", "model.hidden=256", "model.dropout=0.5",
)  # fmt: skip
DENSE = "graph.nodes=1e5", "graph.edges_per_node=50"
PAPER_NODES = 500, 5_000, 50_000, 500_000

Engines = dict[str, Entry]


def measure(out: Path, entrants: Sequence[Entrant], turns: int, *keys: str) -> Engines:
    """Those that finished."""
    timing = "train.seconds=1", "train.epochs=1000", "train.warmup=1"
    entries = contest(out, entrants, turns, [*timing, *keys])
    return {name: entry for name, entry in entries.items() if entry.ok}


def lead(engines: Engines, *names: str) -> float:
    """How many times faster `fused` is than the fastest of those; 0 if one has no time."""
    if not engines.keys() >= {"fused", *names}:
        return 0
    return min(engines[name].seconds for name in names) / engines["fused"].seconds


def against_rivals(
    card: Scorecard, what: str, engines: Engines, target: float, rivals: Iterable[str] = RIVALS
) -> None:
    fastest = min(rivals, key=lambda name: lead(engines, name))
    detail = f" {fastest}" + " (not run)" * (fastest not in engines)
    card.at_least(what, lead(engines, fastest), target, detail)


def edges_label(engines: Engines) -> str:
    return f"{format_count(engines['fused'].first.edges)} edges"


def by_engine(title: str, columns: dict[str, dict[str, str]], note: str) -> Table:
    names = dict.fromkeys(name for cells in columns.values() for name in cells)
    rows = [[name, *(cells.get(name, "") for cells in columns.values())] for name in names]
    return Table(title, ["Engine", *columns], rows, note)


def floor_tables(workloads: dict[str, Engines]) -> list[Table]:
    sizes = {label: engines["fused"].first for label, engines in workloads.items()}
    floors: dict[str, Floor] = {k: floor(r.nodes, r.edges, r.threads) for k, r in sizes.items()}
    rows = [
        [
            label,
            *(f"{rate / 1e9:.1f}" for rate in f[:3]),
            format_bytes(f.moved),
            format_seconds(f.seconds),
        ]
        for label, f in floors.items()
    ]
    columns = ["Workload", "Streaming", "Gathering 128 B", "Gathering 8 B", "Moved", "Floor"]
    note = "Best rates in GB/s, on tables as large as those of the workload."
    shares, per_edge = {}, {}
    for label, engines in workloads.items():
        times = {name: entry.seconds for name, entry in engines.items()}
        shares[label] = {name: f"{floors[label].seconds / t:.1%}" for name, t in times.items()}
        times = {"floor": floors[label].seconds, **times}
        per_edge[label] = {
            name: f"{1e9 * t / sizes[label].edges:,.1f}" for name, t in times.items()
        }
    return [
        Table("The bandwidth floor", columns, rows, note),
        by_engine("Share of the floor", shares, "The floor's time over the engine's."),
        by_engine("Nanoseconds per edge", per_edge, ""),
    ]


def dense_graph(card: Scorecard, out: Path, repeats: int) -> Engines:
    """Its target is against every peer, compiled or not."""
    compiled = [peer.compiled() for peer in FAST[1:]]
    engines = measure(out / "dense", [*FAST, *compiled], repeats, *DENSE)
    peers = dict.fromkeys(name for name in (*map(str, FAST), *engines) if name != "fused")
    against_rivals(card, "100k nodes, 50 edges per node", engines, 4, peers)
    return engines


def engine_tables(workloads: dict[str, Engines]) -> list[Table]:
    times, peaks = {}, {}
    for label, engines in workloads.items():
        times[label] = {
            name: format_seconds(entry.seconds)
            + f" ({lead(engines, name):.1f}×)" * (name != "fused")
            for name, entry in engines.items()
        }
        peaks[label] = {name: format_bytes(entry.peak) for name, entry in engines.items()}
    note = "In brackets, how many times faster fused is. Each folder's report has the intervals."
    return [by_engine("Time per epoch", times, note), by_engine("Peak memory", peaks, "")]


def main() -> int:
    parser = arguments("peers", __doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["dense"], help="just the graph with 50 edges per node")
    options = parser.parse_args()
    out, repeats = options.out, options.repeats
    card = Scorecard("peers", "fused against its peers")
    if options.only:
        alone = {"50 per node": dense_graph(card, out, repeats)}
        return card.publish(out, *engine_tables(alone), *floor_tables(alone))
    paper = [measure(out / "paper", ALL, repeats, f"graph.nodes={n}") for n in PAPER_NODES]
    # An epoch takes seconds here, and the slow engines would take most of an hour with repeats.
    paper.append(measure(out / "paper", ALL, 1, "graph.nodes=5e6"))
    features = measure(out / "features", FAST, min(repeats, 2), *FEATURES)
    threads = [Entrant("fused", f"threads={n}", (f"threads={n}",)) for n in (1, 2)]
    one, two = measure(out / "threads", threads, 2 * repeats, "graph.nodes=5e5").values()

    for engines in paper:
        against_rivals(card, f"The paper's, {edges_label(engines)}", engines, 3)
    for what, names, target in ("torch_tuned", RIVALS[:1], 6), ("the faster PyG", RIVALS[1:3], 18):
        leads = [lead(engines, *names) for engines in paper]
        mean = statistics.geometric_mean(leads) if all(leads) else 0
        card.at_least(f"Geometric mean over {what}", mean, target)
    dense = dense_graph(card, out, repeats)
    against_rivals(card, "170k nodes, 128 → 256 → 40, dropout", features, 1.5)
    for engines, most in zip(paper[2:], (1, 1, 0.7), strict=True):
        least = min(result.peak_cpu_bytes or 0 for result in engines["torch_tuned"].results)
        share = engines["fused"].peak / least
        what = f"Peak memory over torch_tuned's, {edges_label(engines)}"
        card.add(what, f"{share:.2f}", f"at most {most:.2f}", share <= most)
    card.at_least("2 threads over 1, 1M edges", one.seconds / two.seconds, 1.6)

    identity = {edges_label(engines): engines for engines in paper} | {"50 per node": dense}
    workloads = identity | {"Features": features}
    return card.publish(out, *engine_tables(workloads), *floor_tables(identity))


if __name__ == "__main__":
    sys.exit(main())
