"""engine=distributed with real ranks. Starting one takes seconds, so each run shows much."""

import csv
import importlib.util
import ipaddress
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import scipy.sparse as sp

from gcnbench.cli.main import main
from gcnbench.config.planning import make_plan
from gcnbench.distributed.launcher import Placement, merged, shared_limit
from gcnbench.engines.distributed import DistributedEngine
from gcnbench.errors import CorruptGraph
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.files import StoredArrays, load_dataset, save_dataset
from gcnbench.graphs.uniform import random_graph
from gcnbench.runner.resources import available_memory
from gcnbench.training.group import ProcessGroup
from gcnbench.training.inputs import make_problem
from gcnbench.training.partition import part_of
from gcnbench.training.protocol import no_lap
from gcnbench.worker.loading import load_rows
from tests.helpers import (
    MIB,
    PLUGINS,
    QUICK,
    ROOT,
    UNTRACKED,
    alive,
    lacking,
    make_case,
    mlflow_runs,
    rows,
    start,
    sweep,
    wait_for,
)

ENDLESS = "engine=distributed", "train.epochs=100000000"
DENSE_CORE = """
import numpy as np
from gcnbench import Graph

def graph(nodes, edges, seed):
    clique, path = np.argwhere(np.ones((130, 130))), np.arange(nodes - 1)[:, None] + [0, 1]
    return Graph.from_edges(nodes, np.concatenate([clique, path]))
"""
SPARSE = {"features": 91, "feature_density": 0.05}


def assert_same_losses(found, expected):
    assert found["status"] == expected["status"] == "ok", found["error"]
    np.testing.assert_allclose(found["losses"], expected["losses"], rtol=0, atol=1e-4)
    assert found["losses"][-1] < found["losses"][0] - 0.01


def ranks_under(pid, count):
    """Once they have all joined, which shows in a socket to every other rank."""

    def joined():
        found = []
        for child in alive(psutil.Process(pid).children(recursive=True)):
            try:
                ranked = "gcnbench.distributed.rank.job:train" in child.cmdline()
                if ranked and sum(bool(c.raddr) for c in child.net_connections()) >= count - 1:
                    found.append(child)
            except psutil.Error:
                pass  # the graph's generator, which has just ended
        return len(found) == count and sorted(found, key=lambda child: child.pid)

    return wait_for(joined)


def test_uneven_parts_give_the_losses_of_one_process_and_are_recorded():
    Path("core.py").write_text(DENSE_CORE)
    graph = "--config-dir=.", "graph.target=core:graph", "graph.nodes=1001", "graph.labels=random"
    train = "graph.train_share=0.4", "train.epochs=20", "train.parts=true", "save_arrays=true"
    fused, three = sweep(*graph, *train, "engine=fused,distributed", "engine.workers=3")
    assert_same_losses(three, fused)
    assert sum(three["rank_nodes"]) == 1001 > 8 * min(three["rank_nodes"])
    assert three["backward_seconds"] > 0 and len(list(Path("out/arrays").iterdir())) == 2
    assert three["peak_cpu_bytes"] == max(three["rank_peak_cpu_bytes"])
    assert three["exchanged_bytes"] == sum(three["rank_exchanged_bytes"])
    assert min(three["rank_wait_seconds"]) > 0 and (three["workers"], three["machines"]) == (3, 1)
    # Forward and backward, the rows of both layers; far fewer than every row to every rank.
    assert 0 < three["exchanged_bytes"] < 0.3 * 2 * 1001 * 2 * (32 + 2) * 4
    assert fused["workers"] is fused["rank_peak_cpu_bytes"] is None
    cell = list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))[1]
    assert [*map(int, cell["rank_peak_cpu_bytes"].split())] == three["rank_peak_cpu_bytes"]


def test_a_data_set_stops_early_in_the_same_epoch_with_the_same_accuracy():
    graph = "graph=blocks", "graph.classes=2", "graph.noise=5", "graph.labels_per_class=5"
    train = "train.stop=window", "train.epochs=300", "train.lr=0.05", "train.weight_decay=5e-3"
    fused, two = sweep(*graph, *train, "engine=fused,distributed", "train.patience=3")
    assert_same_losses(two, fused)
    assert two["workers"] == 2 and len(two["losses"]) < 300
    assert two["validation_accuracies"] == fused["validation_accuracies"]
    assert two["test_accuracy"] == fused["test_accuracy"]


def test_dropout_on_sparse_features_does_not_depend_on_the_ranks_even_with_too_many():
    graph = "graph.nodes=2", "graph.edges=1", "graph.weighted=true"
    features = "graph.features=50", "graph.feature_density=0.4"
    model = "model.dropout=0.2", "model.layers=3", "train.epochs=1000", "train.seconds=1e-6"
    words = *graph, *features, *model, "engine=distributed", "engine.workers=3"
    (three,) = sweep(*words)
    assert 0 in three["rank_nodes"] and len(three["epoch_seconds"]) == 3
    case = make_plan([*QUICK, *words]).cases[0].case
    alone = DistributedEngine(make_problem(case, random_graph(2, 1, 0, weighted=True)))
    assert_same_losses(three, {"status": "ok", "losses": [alone.step(no_lap) for _ in range(5)]})


def test_four_ranks_train_a_graph_that_fused_cannot_hold():
    size = "graph.nodes=200_000", "limits.memory=70MiB"
    fused, four = sweep(*size, "engine=fused,distributed", "engine.workers=4")
    assert (fused["status"], four["status"]) == ("oom", "ok"), four["error"]
    assert fused["limit_bytes"] == four["limit_bytes"] == 70 * MIB


def test_the_check_finds_a_fault_that_only_a_second_rank_has():
    Path("engine").mkdir()
    Path("engine/stale.py").write_text(
        "from gcnbench.engines.distributed import DistributedEngine\n"
        "class Stale(DistributedEngine):\n"
        "    def __init__(self, problem, group):\n"
        "        super().__init__(problem, group)\n"
        "        self.lr *= 1 + group.rank\n"
    )
    (row,) = sweep("--config-dir=.", "engine=distributed", "engine.target=stale:Stale", status=1)
    assert row["status"] == "incorrect" and "updated weights of layer 1" in row["error"]


def test_the_triton_product_passes_the_check_on_two_ranks_under_the_interpreter():
    if not importlib.util.find_spec("triton"):
        lacking("Triton")
    target = "engine.target=gcnbench.engines.distributed.cuda:DistributedCudaEngine"
    graph = "graph.nodes=50", "graph.features=3", "graph.feature_density=0.5"
    short = "model.layers=1", "train.epochs=1", "train.warmup=0"
    (row,) = sweep("engine=distributed", target, "engine.env.TRITON_INTERPRET=1", *graph, *short)
    assert row["status"] == "ok" and "triton" in row["machine"]["libraries"], row["error"]


@pytest.mark.gpu
def test_a_rank_on_each_gpu_gives_the_losses_of_the_cpu():
    import torch

    sweep("graph.labels=random")
    workers = f"engine.workers={torch.cuda.device_count()}"
    fused, ranks = sweep("graph.labels=random", "engine=distributed", "device=cuda", workers)
    assert_same_losses(ranks, fused)
    assert ranks["peak_gpu_bytes"] == max(ranks["rank_peak_gpu_bytes"])


@pytest.mark.parametrize("victim", ["rank", "parent"])
def test_ranks_stay_on_loopback_and_a_kill_leaves_nothing(victim, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    env = {**os.environ, "TMPDIR": str(scratch), "GLOO_SOCKET_IFNAME": "another"}
    with start(*QUICK, *ENDLESS, UNTRACKED, env=env) as parent:
        try:
            ranks = ranks_under(parent.pid, 2)
            ends = [
                c.laddr.ip
                for p in [psutil.Process(parent.pid), *ranks]
                for c in p.net_connections()
            ]
            assert ends and all(ipaddress.ip_address(end).is_loopback for end in ends)
            os.kill(ranks[1].pid if victim == "rank" else parent.pid, signal.SIGKILL)
            wait_for(lambda: not alive(ranks), seconds=10)
            parent.communicate(timeout=120)
        finally:
            parent.kill()
    assert not list(scratch.iterdir())
    if victim == "rank":
        (row,) = rows()
        assert (parent.returncode, row["status"]) == (1, "crashed")
        assert row["error"].startswith("rank 1: the process was killed by signal 9")


def torchrun(machine, port, *words):
    options = [f"--node-rank={machine}", "--nproc-per-node=1", f"--master-port={port}"]
    return subprocess.Popen(
        [
            *(sys.executable, "-m", "torch.distributed.run", "--nnodes=2", *options),
            *("--master-addr=127.0.0.1", "-m", "gcnbench.torchrun", *words),
        ],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(ROOT)},
    )


def test_torchrun_joins_two_machines_and_mends_a_damaged_graph():
    case = "graph.labels=random", "train.epochs=10"
    (fused,) = sweep(*case, "cache_dir=second")
    (graph,) = Path("second/graphs").glob("*.npz")
    graph.write_bytes(graph.read_bytes()[:-900])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = *QUICK, *case, UNTRACKED, "out=joint"
    machines = [
        torchrun(0, port, *words, "cache_dir=first"),
        torchrun(1, port, *words, "cache_dir=second"),
    ]
    try:
        assert [machine.wait(600) for machine in machines] == [0, 0]
    finally:
        for machine in machines:
            machine.terminate()
    (row,) = rows("joint")
    assert_same_losses(row, fused)
    assert (row["workers"], row["machines"]) == (2, 2) and load_dataset(graph).graph.nodes == 300

    assert main(["report", "joint"]) == main(["sync", "joint"]) == 0
    client, (run,) = mlflow_runs()
    assert run.data.metrics["exchanged_bytes"] == row["exchanged_bytes"]
    peaks = client.get_metric_history(run.info.run_id, "rank_peak_cpu_bytes")
    assert {m.step: m.value for m in peaks} == dict(enumerate(row["rank_peak_cpu_bytes"]))


class Threads(ProcessGroup):
    """Ranks as threads, which is enough for loading."""

    def __init__(self, rank, values, gate):
        self.rank, self.size = rank, len(values)
        self.values, self.barrier = values, gate.wait

    def all_gather(self, value):
        self.values[self.rank] = value
        self.barrier()
        values = list(self.values)
        self.barrier()
        return values


def arrays_of(problem):
    x = problem.features
    x = [x.indptr, x.indices, x.data] if sp.issparse(x) else [x]
    own = problem.labels, problem.train_mask, problem.split
    return [*vars(problem.graph).values(), *x, *own, *problem.weights]


@pytest.mark.parametrize("size", [1, 3, 7])
@pytest.mark.parametrize(
    ("graph", "source"),
    [
        ({"labels": "random", "classes": 7, "train_share": 0.3}, {}),
        ({"features": 5, "train_share": 0.8, "normalise_features": True}, {}),
        ({**SPARSE, "normalise_features": True}, {}),
        ({"features": 3, "feature_density": 0.9}, {}),
        ({"labels_per_class": 4}, {"features": np.arange(903.0).reshape(301, 3)}),
        ({}, {"features": sp.random_array((301, 9), density=0.2), "split": np.arange(301) % 4}),
    ],
)
def test_ranks_load_exactly_their_rows_of_what_one_process_gets(graph, source, size, monkeypatch):
    monkeypatch.setattr("gcnbench.graphs.files.READ_BYTES", 104)
    monkeypatch.setattr("gcnbench.training.draws.DRAWS_PER_PASS", 13)
    case, file = make_case(graph, {"hidden": 3, "layers": 3}, seed=5), Path("graph.npz")
    labels = {"labels": np.arange(301, dtype=np.int32) % 2} if source else {}
    save_dataset(Dataset(random_graph(301, 700, 0, weighted=True), **source, **labels), file)
    whole, meeting = (
        make_problem(case, load_dataset(file)),
        ([0] * size, threading.Barrier(size, timeout=60)),
    )
    with ThreadPoolExecutor(size) as pool:
        groups = [Threads(k, *meeting) for k in range(size)]
        parts = list(pool.map(lambda g: make_problem(case, load_rows(file, g), group=g), groups))
    assert sum(part.graph.nodes for part in parts) == 301
    for rank, part in enumerate(parts):
        np.testing.assert_equal(arrays_of(part), arrays_of(part_of(whole, groups[rank])))


def test_damage_outside_a_ranks_own_rows_is_found():
    graph, file = random_graph(100_000, 200_000, 0), Path("graph.npz")
    save_dataset(Dataset(graph), file)
    file.write_bytes(file.read_bytes().replace(graph.indices[-8:].tobytes(), bytes(32)))
    with pytest.raises(CorruptGraph, match="CRC"):
        StoredArrays(file).rows("indices", slice(0, 10))


def test_ranks_share_the_threads_and_the_free_memory_of_their_machine():
    def threads(count):
        jobs = Placement(range(4, 7), 9, {}).jobs(make_case(threads=count), {})
        return [job.request["threads"] for job in jobs]

    assert (threads(8), threads(2)) == ([3, 3, 2], [1, 1, 1])
    assert 4 * shared_limit(None, 4) < available_memory() and shared_limit(MIB, 4) == MIB


def test_the_rank_that_failed_is_blamed_and_not_one_that_lost_it():
    lost = {"status": "crashed", "error": "Connection reset", "bystander": True}
    full = {"status": "oom", "phase": "setup", "error": "no room", "peak_cpu_bytes": 1}
    fields = merged([lost, {}, full])
    assert (fields["status"], fields["error"]) == ("oom", "rank 2: no room")
    assert "peak_cpu_bytes" not in fields


def test_a_time_limit_ends_every_rank():
    sweep("engine=scipy")  # the graph, which has the same limit
    row = sweep(*ENDLESS, "limits.seconds=1")[1]
    assert row["status"] == "timeout" and not alive(psutil.Process().children())


@pytest.mark.parametrize("workers", ["0", "1.5", "many", "5000"])
def test_a_bad_number_of_workers_is_refused(workers, capsys):
    assert main([PLUGINS, "engine=distributed", f"engine.workers={workers}"]) == 2
    assert f"engine.workers={workers}: give" in capsys.readouterr().err
