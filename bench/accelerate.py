"""PyG's stock models in a user's own loop: on an edge list, on CSR, and after `accelerate`."""

import json
import os
import statistics
import subprocess
import sys
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import yaml

from bench.targets import Scorecard, arguments
from bench.turns import Turns
from gcnbench.base.units import format_bytes, format_seconds
from gcnbench.harness.config.schema import CONF
from gcnbench.results.report.tables import Table

OURS, EDGE_LIST, CSR = "accelerated", "edge list", "CSR"
LEAST_SPEED = {EDGE_LIST: 2.5, CSR: 1.5}
TURNS = 2


class Workload(NamedTuple):
    model: str
    shape: str = "arxiv shape"
    nodes: int = 169_343
    edges: int = 1_166_243
    epochs: int = 3
    targets: bool = True
    peers: tuple[str, ...] = EDGE_LIST, CSR


WORKLOADS = [
    Workload("GCN"),
    Workload("GraphSAGE"),
    Workload("GAT", peers=(EDGE_LIST,)),  # it has no sparse product
    Workload("hand-written GCN", targets=False, peers=(CSR,)),
    Workload("GCN", "Cora's size", 2708, 5278, 50, targets=False),
    Workload("GCN", "200 nodes", 200, 400, 200, targets=False),
]


def in_a_child(workload: Workload, variant: str) -> dict[str, Any]:
    request = json.dumps([workload.model, variant, *workload[2:5]])
    command = [sys.executable, "-W", "ignore", "-m", "bench.users_loop", request]
    # PyG gets huge pages, as in the harness. Without them it is several times slower on some hosts.
    allocator = yaml.safe_load((CONF / "allocator/peer.yaml").read_text("utf-8"))
    env = os.environ | {name: str(value) for name, value in allocator.items() if variant != OURS}
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, env=env).stdout)


def race(workload: Workload, card: Scorecard) -> list[list[str]]:
    variants = OURS, *workload.peers
    taken = Turns(partial(in_a_child, workload)).take(*variants, times=TURNS)
    seconds = {v: statistics.geometric_mean(turn["seconds"] for turn in taken[v]) for v in variants}
    peaks = {v: max(turn["peak"] for turn in taken[v]) for v in variants}
    first, what = {v: taken[v][0] for v in variants}, f"{workload.model}, {workload.shape}"
    for peer in workload.peers:
        np.testing.assert_allclose(first[OURS]["logits"], first[peer]["logits"], atol=1e-4)
        least = LEAST_SPEED[peer]
        name, speed = f"{what}: speed against PyG on {peer}", seconds[peer] / seconds[OURS]
        if workload.targets:
            card.add(name, f"{speed:.2f}×", f"at least {least}×", speed >= least)
        else:
            card.report(name, f"{speed:.2f}×")
    if workload.targets:
        share = peaks[OURS] / peaks[EDGE_LIST]
        name = f"{what}: memory against PyG on {EDGE_LIST}"
        card.add(name, f"{share:.2f}×", "at most 0.5×", share <= 0.5)
    figures = {v: [format_seconds(seconds[v]), format_bytes(peaks[v])] for v in variants}
    return [[what, v, *figures[v], str(first[v]["threads"]), first[v]["blas"]] for v in variants]


def main() -> int:
    options = arguments("accelerate", __doc__).parse_args()
    card = Scorecard("accelerate", "accelerate against PyG")
    rows = [row for workload in WORKLOADS for row in race(workload, card)]
    note = (
        "Each model has 3 layers of 256 with batch norm and dropout, 128 features and 40 classes, "
        f"on a uniform random graph. The variants take {TURNS} turns, each in a fresh process, and "
        "must give the same logits before training. The peak includes the graph and the features. "
        "PyG's GCN layers have cached=True, and PyG has the harness's allocator settings for peers."
    )
    columns = ["Model", "Variant", "Epoch", "Peak", "Threads", "BLAS"]
    return card.publish(options.out, Table("Epochs", columns, rows, note))


if __name__ == "__main__":
    sys.exit(main())
