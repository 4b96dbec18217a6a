"""`fused` with `limits.disk` against the same case in memory, and `fit` on files beyond its memory.

It needs about 12 GiB of memory and 12 GB of disk.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs

from bench.contest import Entrant, Entry, open_round
from bench.targets import Scorecard, arguments
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.results.report.tables import Table

GIB, DISK = 2**30, 30 * 2**30
IN_MEMORY = Entrant("fused", "in memory", ("limits.memory=16GiB",))
FIT_NODES, FIT_FEATURES, FIT_MEMORY = 500_000, 512, 500_000 * 512 * 4 // 2


class Workload(NamedTuple):
    keys: str
    memory: int | None  # by default, half of the peak in memory
    slower: float | None
    turns: int = 1


WORKLOADS = {
    "products": Workload("+shape=products", 3 * GIB, 2.5),
    "power_law": Workload("+shape=products graph=power_law", 3 * GIB, None),
    "sage": Workload("+shape=arxiv model=sage", None, 3, turns=2),
    "gat": Workload("+shape=arxiv model=gat", None, 3, turns=2),
}

FIT = """
import json, sys, time, numpy as np, gcnbench
from gcnbench.harness.worker.memory import MemoryMeter
keys = {"recipe": "ogb", "hidden": 64, "epochs": 3, "quiet": True, **json.loads(sys.argv[1])}
def fit(name):
    files = {part: f"{name}-{part}.npy" for part in ("features", "labels")}
    return gcnbench.fit(f"{name}-edges.npy", **files, **keys)
fit("small")  # loads the libraries and the kernels
meter, start = MemoryMeter(sys.maxsize), time.perf_counter()
fitted = fit("large")
print(json.dumps([list(fitted.losses), meter.peak(), time.perf_counter() - start]))
"""


def race(out: Path, workload: Workload) -> tuple[Entry, Entry, int]:
    keys = [*workload.keys.split(), "+recipe=ogb", "train.warmup=1", "train.epochs=2"]
    with open_round(out, [*keys, "train.seconds=600"]) as own:
        own.turn(IN_MEMORY)
        limit = workload.memory or own.entries[IN_MEMORY].peak // 2
        on_disk = Entrant("fused", "with disk", (f"limits.memory={limit}", f"limits.disk={DISK}"))
        own.turn(on_disk)
        for _ in range(workload.turns - 1):
            own.turn(IN_MEMORY, on_disk)
    return own.entries[IN_MEMORY], own.entries[on_disk], limit


def judge(card: Scorecard, workload: Workload, roomy: Entry, short: Entry, limit: int) -> list[str]:
    title = workload.keys
    if failed := next((entry for entry in (roomy, short) if not entry.ok), None):
        card.add(title, f"{failed.status}: {failed.results[-1].error}", "ok", False)
        return [title, *[""] * 6]
    card.add(f"{title}: peak", format_bytes(short.peak), format_bytes(limit), short.peak <= limit)
    if workload.slower:
        card.at_most(f"{title}: epoch", short.seconds / roomy.seconds, workload.slower)
    else:
        card.report(f"{title}: epoch", f"{short.seconds / roomy.seconds:.1f}×")
    judge_losses(card, title, roomy.first.losses, short.first.losses)
    disk = short.first.peak_disk_bytes, short.first.disk_bytes_per_epoch
    return [
        title,
        *(format_seconds(entry.seconds) for entry in (roomy, short)),
        *(format_bytes(size or 0) for size in (roomy.peak, short.peak, *disk)),
    ]


def judge_losses(card: Scorecard, title: str, roomy: Any, short: Any) -> None:
    apart = np.max(abs(np.array(short) / roomy - 1))
    card.add(f"{title}: losses apart", f"{apart:.0e}", "at most 1e-04", apart <= 1e-4)


def judge_fit(card: Scorecard) -> None:
    cache, rng = (
        platformdirs.user_cache_path("gcnbench", ensure_exists=True),
        np.random.default_rng(0),
    )
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        for name, nodes in ("small", 2000), ("large", FIT_NODES):
            x = rng.random((nodes, FIT_FEATURES), np.float32)
            np.save(Path(folder, f"{name}-features.npy"), x)
            np.save(Path(folder, f"{name}-labels.npy"), x[:, :8].argmax(axis=1))
            np.save(Path(folder, f"{name}-edges.npy"), rng.integers(nodes, size=(5 * nodes, 2)))
        del x

        def fit(**limits: int) -> Any:
            words = [sys.executable, "-c", FIT, json.dumps(limits)]
            return json.loads(subprocess.check_output(words, cwd=folder))

        (roomy, _, quick), (short, peak, slow) = fit(), fit(memory=FIT_MEMORY, disk=DISK)
    title = f"fit on {format_bytes(2 * FIT_MEMORY)} of features"
    card.add(f"{title}: peak", format_bytes(peak), format_bytes(FIT_MEMORY), peak <= FIT_MEMORY)
    card.report(f"{title}: the whole call", f"{slow / quick:.1f}×")
    judge_losses(card, title, roomy, short)


def main() -> int:
    parser, parts = arguments("disk", __doc__), [*WORKLOADS, "fit"]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options, card, rows = parser.parse_args(), Scorecard("disk", "Training with the disk"), []
    for name in options.only:
        if workload := WORKLOADS.get(name):
            rows.append(judge(card, workload, *race(options.out / name, workload)))
        else:
            judge_fit(card)
    columns = ["Case", "Epoch in memory", "With disk", "Peak in memory", "With disk"]
    note = (
        "All follow the ogb recipe, with batch norm, and ratios are against the same case in "
        "memory. A uniform random graph has neither the hubs nor the locality of the real one; "
        "power_law has hubs. Each case is first checked against float64 on a small graph, with "
        "the same passes and every array that may spill on disk."
    )
    table = Table("Cases", [*columns, "Space", "Traffic of an epoch"], rows, note)
    return card.publish(options.out, table)


if __name__ == "__main__":
    sys.exit(main())
