"""Starting ranks, here and under torchrun, and what remains when one of them fails."""

import ipaddress
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from gcnbench.base.resources import available_memory
from gcnbench.cli.main import main
from gcnbench.graphs.files import load_dataset
from gcnbench.harness.process.outcome import Cause, Outcome
from gcnbench.harness.ranks.launcher import TRAIN_RANK, RankLauncher, merge_ranks, rank_jobs
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.planning import make_plan
from gcnbench.harness.runner.sweep import run_sweep
from tests.harness.runner.sweeps import SHARED_CACHE, sweep
from tests.helpers import QUICK, ROOT, UNTRACKED, alive, case_of, mlflow_runs, rows, start, wait_for

pytestmark = pytest.mark.usefixtures("no_report")
ENDLESS = "engine=distributed", "train.epochs=100000000"


def test_ranks_share_the_threads_and_the_free_memory_of_their_machine():
    def jobs(*overrides):
        return rank_jobs(case_of("engine=distributed", *overrides), {}, range(4, 7), 9, {})

    assert [job.request["threads"] for job in jobs("threads=8")] == [3, 3, 2]
    assert [job.request["threads"] for job in jobs("threads=2")] == [1, 1, 1]
    assert sum(job.limit for job in jobs()) < available_memory()
    assert [job.limit for job in jobs("limits.memory=1MiB")] == [2**20] * 3
    usual, own = jobs()[0].env, jobs("engine.env.MALLOC_MMAP_THRESHOLD_=7")[0].env
    assert (usual["MALLOC_MMAP_THRESHOLD_"], own["MALLOC_MMAP_THRESHOLD_"]) == ("1048576", "7")


def test_finished_ranks_give_the_largest_peak_and_the_sum_of_their_traffic():
    def finished(nodes, peak, sent, waited):
        own = {"own_nodes": nodes, "exchanged_bytes": sent, "wait_seconds": waited}
        return Outcome(measurements={"peak_cpu_bytes": peak, **own})

    found = merge_ranks([finished(7, 10, 100, 1), finished(0, 30, 200, 2)]).measurements
    assert found["rank_nodes"] == [7, 0] and found["rank_peak_cpu_bytes"] == [10, 30]
    assert (found["workers"], found["peak_cpu_bytes"], found["peak_gpu_bytes"]) == (2, 30, None)
    assert (found["exchanged_bytes"], found["wait_seconds"]) == (300, 1.5)


def test_the_rank_that_failed_is_blamed_and_not_one_that_lost_it(monkeypatch):
    monkeypatch.setattr("gcnbench.harness.ranks.launcher.TRAIN_RANK", "failing_ranks:train")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests/plugins"))
    (row,) = sweep("engine=distributed", "engine.workers=3")
    assert (row["status"], row["phase"], row["error"]) == ("oom", "train", "rank 1: no room")
    assert (row["workers"], row["machines"], row["peak_cpu_bytes"]) == (3, 1, None)
    assert "--- rank 2 ---\nhere is rank 2" in Path("out", row["log"]).read_text()


def test_a_sweep_gives_only_its_distributed_cases_to_another_launchers_ranks():
    class Elsewhere(RankLauncher):
        def run_ranks(self, case, request, on_phase):
            return Outcome(Cause.UNSUPPORTED, f"no place for {case.ranks}")

    plan = make_plan([*QUICK, SHARED_CACHE, UNTRACKED, "engine=scipy,distributed"])
    results = run_sweep(plan, Display(quiet=True), launcher=Elsewhere())
    assert [result.error for result in results] == [None, "no place for 2"]


def test_a_time_limit_ends_every_rank():
    sweep()  # the graph, which has the same limit
    row = sweep(*ENDLESS, "limits.seconds=1")[1]
    assert row["status"] == "timeout" and not alive(psutil.Process().children())


def ranks_under(pid, count):
    """Once they have all joined, which shows in a socket to every other rank."""

    def joined():
        found = []
        for child in alive(psutil.Process(pid).children(recursive=True)):
            try:
                ranked = TRAIN_RANK in child.cmdline()
                if ranked and sum(bool(c.raddr) for c in child.net_connections()) >= count - 1:
                    found.append(child)
            except psutil.Error:
                pass  # the graph's generator, which has just ended
        return len(found) == count and sorted(found, key=lambda child: child.pid)

    return wait_for(joined)


@pytest.mark.slow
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


@pytest.mark.slow
def test_torchrun_joins_two_machines_and_mends_a_damaged_graph():
    case = "graph.labels=random", "train.epochs=10"
    (alone,) = sweep(*case, "cache_dir=second")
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
    assert row["status"] == "ok", row["error"]
    np.testing.assert_allclose(row["losses"], alone["losses"], rtol=0, atol=1e-4)
    assert (row["workers"], row["machines"]) == (2, 2) and load_dataset(graph).graph.nodes == 300

    assert main(["report", "joint"]) == main(["sync", "joint"]) == 0
    client, (run,) = mlflow_runs()
    assert run.data.metrics["exchanged_bytes"] == row["exchanged_bytes"]
    peaks = client.get_metric_history(run.info.run_id, "rank_peak_cpu_bytes")
    assert {m.step: m.value for m in peaks} == dict(enumerate(row["rank_peak_cpu_bytes"]))
