"""`fused` against its peers on the models that people train: GCN, GraphSAGE and GAT, as in OGB.

Every peer runs a first round on a smaller graph. The fastest and the leanest then take turns with
`fused` at full size. Set GCNBENCH_DGL_PYTHON for DGL, and GCNBENCH_OPENBLAS_PYTHON for a torch on
OpenBLAS: docs/real-models.md has the commands. The same --out resumes.
"""

import os
import sys
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from bench.contest import FUSED, Entrant, Entry, Round, open_round
from bench.real_floor import best_rates, epoch_work
from bench.targets import Scorecard, arguments
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.results.report.tables import Table

GIB = 2**30
TORCH, PYG = ("torch_tuned", "torch_bag"), ("pyg_sparse", "pyg")
PEERS = tuple(map(Entrant, (*TORCH, *PYG, "dgl")))
OPENBLAS, ON_OPENBLAS = "GCNBENCH_OPENBLAS_PYTHON", "on OpenBLAS"
BFLOAT16 = Entrant("fused", "bfloat16", ("precision=bfloat16",))
BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16", "bf16"}
CLOSE, MOST_HALVINGS = 1.1, 3  # a runner-up within that factor of the fastest goes on too
AMAZON_TRAIN_SHARE = 0.6  # of its stored split
REHEARSAL = ("graph.nodes=600", "graph.edges_per_node=4", "model.hidden=16", "threads=1")


@dataclass(frozen=True)
class Workload:
    keys: str
    speed: float | None = None  # the targets: over the fastest peer,
    memory: float | None = None  # and of the leanest one's peak
    shrink: int = 4  # the first round has that many times fewer nodes
    follows: str | None = None  # the workload whose first round picks the peer, if not its own
    epochs: int = 4
    turns: int = 1
    most_bytes: tuple[int, int] | None = None  # if set, `fused` runs alone, in both precisions


WORKLOADS = {
    "gcn": Workload("+shape=arxiv model=gcn", 3, 0.6, turns=3),
    "sage": Workload("+shape=arxiv model=sage", 3, 0.6, turns=3),
    "gat": Workload("+shape=arxiv model=gat", 5, 0.6),
    "power_law": Workload("+shape=arxiv graph=power_law", follows="gcn"),
    "rmat": Workload("+shape=arxiv graph=rmat", follows="gcn"),
    "amazon": Workload("graph=amazon_computers", follows="gcn", epochs=10, turns=5),
    "reddit": Workload("+shape=reddit model.layers=2", 3, 1, shrink=16, epochs=2),
    "products": Workload(
        "+shape=products model.norm=null", epochs=1, most_bytes=(8 * GIB, 5 * GIB)
    ),
}
WITH_EXTRAS = "gcn"  # it also has `fused` in bfloat16, and a peer on OpenBLAS, whoever wins


class Bench:
    def __init__(self, options: Namespace) -> None:
        self.options = options
        self.first_rounds: dict[str, Round] = {}
        self.finals: dict[str, Round] = {}

    def keys(self, name: str, shrink: int = 1) -> list[str]:
        workload = WORKLOADS[name]
        keys = ["+recipe=ogb", *workload.keys.split(), "train.warmup=1", "limits.seconds=1200"]
        keys += ["name=real_models", f"train.epochs={self.options.epochs or workload.epochs}"]
        if self.options.rehearse:
            keys += REHEARSAL if "shape" in workload.keys else REHEARSAL[2:]
        elif shrink > 1:
            nodes = Round(self.options.out, keys).plan(FUSED).cases[0].case.graph.nodes
            keys.append(f"graph.nodes={nodes // shrink}")
        return keys

    def first_round(self, name: str) -> Round:
        """The variants cost most, so only the peers that lead without them get them."""
        if name not in self.first_rounds:
            full, everyone = Round(self.options.out, self.keys(name)), self.options.all_peers
            keys = [*self.keys(name, WORKLOADS[name].shrink), "train.epochs=2"]
            with open_round(self.options.out / "first-round" / name, keys) as first:
                # GAT's graph shrinks until a peer fits, so there none is left out.
                first.turn(*(peer for peer in PEERS if name == "gat" or full.may_fit(peer)))
                ranked = [peer for peer in first.peers() if peer.engine != "dgl"]
                variants = [peer.compiled() for peer in ranked[: None if everyone else 1]]
                if python := os.environ.get(OPENBLAS):
                    own = [peer.engine for peer in ranked if peer.engine in TORCH][:1]
                    variants += [Entrant(e, ON_OPENBLAS, (f"engine.python={python}",)) for e in own]
                first.turn(*variants)
            self.first_rounds[name] = first
        return self.first_rounds[name]

    def finalists(self, name: str) -> list[Entrant]:
        workload = WORKLOADS[name]
        first = self.first_round(workload.follows or name)
        ranked = first.peers()
        if self.options.all_peers or not ranked:
            return ranked
        if workload.follows:
            return ranked[:1]
        close = CLOSE * first.entries[ranked[0]].seconds
        chosen = [peer for peer in ranked[:2] if first.entries[peer].seconds <= close]
        chosen += [peer for peer in ranked if peer.variant == ON_OPENBLAS and name == WITH_EXTRAS]
        return list(dict.fromkeys([*chosen, first.peers("peak")[0]]))

    def run(self, name: str) -> None:
        workload = WORKLOADS[name]
        peers = [] if workload.most_bytes else self.finalists(name)
        ours = [FUSED, *[BFLOAT16] * bool(workload.most_bytes or name == WITH_EXTRAS)]
        for halvings in range(MOST_HALVINGS + 1 if name == "gat" else 1):
            with open_round(self.options.out / name, self.keys(name, 2**halvings)) as final:
                final.turn(*ours, *peers)
                for _ in range(1, self.options.turns or workload.turns):
                    final.turn(*ours, *final.peers()[: None if self.options.all_peers else 1])
            self.finals[name] = final
            if not any(final.entries[peer].status == "oom" for peer in peers):
                break


def title(final: Round) -> str:
    case = final.entries[FUSED].case
    graph, model = case.graph, case.model
    size = f"{format_count(graph.nodes)} nodes, {format_count(graph.edges)} edges"
    return f"{model.name} {model.layers} x {model.hidden} on {graph.name}, {size}"


def add_ratio(
    card: Scorecard,
    what: str,
    final: Round,
    pair: tuple[Entrant, Entrant | None],
    by: str,
    target: float | None,
) -> None:
    """By `seconds`, how many times faster the first is; by `peak`, its share of the other's."""
    word = "at least" if by == "seconds" else "at most"
    wanted = f"{word} {target:g}×" if target else "a figure"
    if pair[1] is None:
        return card.add(what, "no peer finished", wanted, False)
    ours, theirs = final.entries[pair[0]], final.entries[pair[1]]
    if not (ours.ok and theirs.ok):
        return card.add(what, theirs.status if ours.ok else ours.status, wanted, False)
    factor = theirs.seconds / ours.seconds if by == "seconds" else ours.peak / max(theirs.peak, 1)
    measured = f"{factor:.2f}× {pair[1]}"
    if target is None:
        return card.report(what, measured)
    return card.add(
        what, measured, wanted, factor >= target if by == "seconds" else factor <= target
    )


def has_bfloat16_instructions(cpuinfo: Path = Path("/proc/cpuinfo")) -> bool:
    return cpuinfo.exists() and bool(BFLOAT16_FLAGS & set(cpuinfo.read_text().split()))


def judge(card: Scorecard, name: str, final: Round, native: bool) -> None:
    """`native`: whether the CPU has bfloat16 instructions."""
    workload, what = WORKLOADS[name], title(final)
    if workload.most_bytes:
        for entrant, most in zip((FUSED, BFLOAT16), workload.most_bytes, strict=True):
            entry, own = final.entries[entrant], f"{what}, {entrant.variant or 'float32'}"
            peak = format_bytes(entry.peak) if entry.ok else entry.status
            met = entry.ok and entry.peak <= most
            card.add(f"{own}: peak", peak, f"at most {format_bytes(most)}", met)
            if entry.ok:
                card.report(f"{own}: epoch", format_seconds(entry.seconds))
        return
    for label, by, target in (
        ("speed", "seconds", workload.speed),
        ("peak", "peak", workload.memory),
    ):
        add_ratio(
            card, f"{what}: {label}", final, (FUSED, next(iter(final.peers(by)), None)), by, target
        )
    if name != WITH_EXTRAS:
        return
    ours = blas(final.entries[FUSED]).partition(" ")[0]
    same = (peer for peer in final.peers() if blas(final.entries[peer]).partition(" ")[0] == ours)
    if peer := next(same, None):
        add_ratio(card, f"{what}: speed on the same BLAS", final, (FUSED, peer), "seconds", None)
    else:
        card.add(f"{what}: speed on the same BLAS", f"no peer on {ours}", "a figure", False)
    pair = BFLOAT16, FUSED
    speed = "speed" if native else "speed (no target: this CPU has no bfloat16 instructions)"
    add_ratio(card, f"{what}, bfloat16: {speed}", final, pair, "seconds", 1.4 if native else None)
    add_ratio(card, f"{what}, bfloat16: peak", final, pair, "peak", 0.7)


def blas(entry: Entry) -> str:
    return entry.first.machine.get("blas") or "unknown"


def train_share(entry: Entry) -> float:
    graph = entry.case.graph
    return graph.train_share if graph.generated else AMAZON_TRAIN_SHARE


def floor_seconds(entry: Entry, skips_zeros: bool = True) -> float:
    work = epoch_work(entry.case, train_share(entry), skips_zeros)
    return work.seconds(best_rates(entry.case.threads))


def entries_table(heading: str, rounds: dict[str, Round], note: str, floors: bool) -> Table:
    rows = []
    for name, own in rounds.items():
        for entrant, entry in own.entries.items():
            cells = [entry.status, *[""] * 6]
            if entry.ok:
                cells[1:] = [
                    format_seconds(entry.seconds),
                    f"{floor_seconds(entry) / entry.seconds:.0%}" if floors else "",
                    format_bytes(entry.peak),
                    format_seconds(entry.first.setup_seconds),
                    blas(entry),
                    entry.first.implementation or "",
                ]
            rows.append([name, format_count(entry.case.graph.nodes), str(entrant), *cells])
    columns = ["Workload", "Nodes", "Engine", "Status", "Epoch", "Share of the floor", "Peak"]
    return Table(heading, [*columns, "Set-up", "BLAS", "Implementation"], rows, note)


def floor_table(finals: dict[str, Round]) -> Table:
    ours = {name: final.entries[FUSED] for name, final in finals.items()}
    rows = []
    for name, entry in ours.items():
        counts = (f"{count / 1e9:,.2f}" for count in epoch_work(entry.case, train_share(entry)))
        floors = (format_seconds(floor_seconds(entry, skips)) for skips in (True, False))
        rows.append([name, *counts, *floors])
    rates = best_rates(next(iter(ours.values())).case.threads)
    rows.append(["The best in a second", *(f"{rate / 1e9:,.1f}" for rate in rates), "", ""])
    note = (
        "The floor is the sum of each count over its rate. It counts no product with a zero; the "
        "last column does, as for an engine that uses BLAS. In bfloat16 the rows have half the "
        "bytes, and the arithmetic keeps float32's rate, which bfloat16 instructions can beat."
    )
    columns = ["Workload", "GFLOP", "GB gathered", "GB streamed", "Floor", "With dense products"]
    return Table("The floor", columns, rows, note)


def main() -> int:
    parser = arguments("real_models", __doc__)
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rehearse", action="store_true", help="tiny sizes, to see that all runs")
    parser.add_argument("--all-peers", action="store_true", help="compile all, and drop none")
    parser.add_argument("--epochs", type=int, help="timed epochs in each turn")
    parser.add_argument("--turns", type=int, help="processes for fused and the fastest peer")
    options = parser.parse_args()
    if options.rehearse:
        options.out /= "rehearsal"
    bench = Bench(options)
    for name in options.only:
        bench.run(name)

    card = Scorecard("real_models", "Real models" + ", rehearsed on tiny sizes" * options.rehearse)
    for name, final in bench.finals.items():
        judge(card, name, final, has_bfloat16_instructions())
    rounds = *bench.first_rounds.values(), *bench.finals.values()
    faulty = {f"{e} ({x.status})" for own in rounds for e, x in own.entries.items() if x.is_faulty}
    named = "; ".join(sorted(faulty)) or "none"
    card.add("Engines that are missing, crash or are wrong", named, "none", not faulty)
    results = [r for own in rounds for entry in own.entries.values() for r in entry.results]
    commits = ", ".join(sorted({str(result.machine.get("commit")) for result in results}))
    note = (
        "A ratio is against the fastest or the leanest peer here. A graph with a shape is "
        "generated: a random one has none of the real graph's locality or hubs. "
        f"The runs were made at {commits}."
    )
    chosen = (
        "It picks the peers for the full size. One that cannot fit there is left out. The fastest "
        "that can be compiled also runs compiled, and the fastest on plain torch also on OpenBLAS."
    )
    status = card.publish(
        options.out,
        entries_table("At full size", bench.finals, note, floors=True),
        floor_table(bench.finals),
        entries_table("The first round", bench.first_rounds, chosen, floors=False),
    )
    return int(bool(faulty)) if options.rehearse else status


if __name__ == "__main__":
    sys.exit(main())
