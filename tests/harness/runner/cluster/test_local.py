"""Real submitit_local jobs and real kills. `python -m bench.slurm` does the same on Slurm."""

import json
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from gcnbench.base.resources import usable_cores
from gcnbench.cli.main import main
from gcnbench.harness.runner import graph_cache
from gcnbench.harness.runner.cluster.cores import own_cores, physical_cores
from gcnbench.harness.runner.cluster.job import make_tasks
from gcnbench.harness.runner.machine import describe_machine
from gcnbench.harness.runner.planning import make_plan
from gcnbench.results.analysis.points import machine_name
from tests.helpers import MIB, QUICK, ROOT, UNTRACKED, alive, rows, start, wait_for

LOCAL = "hydra/launcher=submitit_local"
TENANT = f"--config-dir={ROOT / 'bench' / 'plugins'}", "engine=tenant", *QUICK, UNTRACKED
HOLD = Path("hold")

two_cores = pytest.mark.skipif(
    min(len(physical_cores()), usable_cores()) < 2, reason="needs two cores"
)


@pytest.fixture(autouse=True)
def release_jobs(tmp_path, no_report):
    yield
    (tmp_path / HOLD).unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def shared_graphs(own_folder, tmp_path_factory, monkeypatch):
    """Making a graph takes a process."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache-of-jobs"))


def tenants():
    file = Path("tenants.jsonl")
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def held(count, *words):
    """A sweep in a process group of its own, once that many of its cases are running."""
    HOLD.touch()
    sweep = start(*TENANT, LOCAL, *words, start_new_session=True)
    wait_for(lambda: len(tenants()) >= count or sweep.poll() is not None)
    assert sweep.poll() is None, sweep.communicate()
    return sweep


def keys(*pairs):
    return [f"hydra.launcher.{pair}" for pair in pairs]


@pytest.mark.parametrize(
    ("count", "cpus"), [(1, [0]), (2, [0, 2]), (4, [0, 1, 2, 4]), (9, range(5))]
)
def test_a_job_takes_hyperthreads_only_once_it_has_every_core(count, cpus, monkeypatch):
    cores = {f"{os.getpid()}-{n}": siblings for n, siblings in enumerate(([0, 1], [2, 3], [4]))}
    pinned = []
    monkeypatch.setattr("gcnbench.harness.runner.cluster.cores.physical_cores", lambda: cores)
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, chosen: pinned.extend(chosen))
    with own_cores(count):
        assert pinned == list(cpus)


def test_the_cache_spares_what_other_jobs_are_using():
    plan = make_plan([*QUICK, LOCAL, "cache_dir=cache", "cache_size=0"])
    cache = graph_cache.GraphCache(make_tasks(plan, plan.launcher)[0].settings)
    key, dead = "0" * 16, 2**22 + 1
    kept = {f"{key}.{'a' * 16}.{dead}.part": 60, f"{key}.npz": 60}
    gone = {f"{key}.{graph_cache._HOST}.{dead}.part": 0, f"{key}.{'b' * 16}.1.part": 10**6}
    for name, age in {**kept, **gone, f"{'1' * 16}.npz": 1000}.items():
        (cache.folder / name).write_text("x")
        os.utime(cache.folder / name, (time.time() - age,) * 2)
    cache.trim()
    assert {file.name for file in cache.folder.iterdir()} == set(kept)


def test_a_sweep_begun_here_goes_on_as_jobs():
    words = [*TENANT, "threads=auto"]
    assert main(words) == 0
    job = keys("cpus_per_task=1", "mem_gb=1")
    assert main([*words, LOCAL, *job, "repeats=2"]) == 0
    here, there = rows()
    assert len(tenants()) == 2 and here["threads"] == there["threads"] == usable_cores()
    assert (here["status"], there["status"], there["sweep_id"]) == ("ok", "ok", here["sweep_id"])
    assert 256 * MIB < there["limit_bytes"] < 1024 * MIB < here["limit_bytes"]
    assert there["machine"]["job_id"] == tenants()[1]["job"]


@two_cores
@pytest.mark.slow
def test_jobs_keep_to_their_own_cores_and_a_lost_one_is_run_again():
    sweep = held(2, "repeats=2")
    first, second = tenants()
    assert len(first["cpus"]) == len(second["cpus"]) == 1 and first["cpus"] != second["cpus"]
    worker = psutil.Process(first["pid"])
    os.kill(int(first["job"]), signal.SIGKILL)
    wait_for(lambda: not alive([worker]))
    HOLD.unlink()
    sweep.communicate()
    lost, fine = sorted(rows(), key=lambda row: row["status"])
    assert (sweep.returncode, lost["status"], fine["status"]) == (1, "crashed", "ok")
    assert f"job {first['job']} was lost" in lost["error"] and Path("out", lost["log"]).exists()
    assert {machine_name(row["machine"]) for row in rows()} == {machine_name(describe_machine())}
    assert main([*TENANT, LOCAL, "repeats=2"]) == 0
    assert [row["status"] for row in rows()] == ["ok", "ok"] and len(tenants()) == 3


@pytest.mark.slow
def test_a_job_waits_for_cores_that_another_sweep_holds_and_its_time_runs_out():
    everything = keys(f"cpus_per_task={os.cpu_count()}")
    other = held(1, *everything, "out=other")
    assert main([*TENANT, LOCAL, *keys("timeout_min=0.06")]) == 1
    assert "waiting for free cores" in rows()[0]["error"] and len(tenants()) == 1

    jobs = psutil.Process(other.pid).children(recursive=True)
    os.killpg(other.pid, signal.SIGINT)  # as a terminal sends Ctrl-C
    _, err = other.communicate()
    assert other.returncode == 130 and "Cancelled 1 job" in err and "Traceback" not in err
    wait_for(lambda: not alive(jobs), 5)
    assert not Path("other/results.jsonl").exists()


@pytest.mark.slow
def test_a_job_killed_for_time_is_a_result_until_it_gets_more():
    HOLD.touch()
    for _ in range(2):
        assert main([*TENANT, LOCAL, *keys("timeout_min=0.06")]) == 0
        HOLD.unlink(missing_ok=True)
        assert [row["status"] for row in rows()] == ["timeout"]
    assert main([*TENANT, LOCAL]) == 0
    assert [row["status"] for row in rows()] == ["ok"]


def test_a_job_outlives_the_submitter_and_is_not_run_again(monkeypatch):
    sweep = held(1)
    sweep.kill()
    sweep.wait()

    def say(_, text=""):
        if text.startswith("Taking over 1"):
            HOLD.unlink()

    monkeypatch.setattr("gcnbench.harness.runner.display.Display.say", say)
    assert not Path("out/results.jsonl").exists()
    assert main([*TENANT, LOCAL]) == 0
    assert [row["machine"]["job_id"] for row in rows()] == [one["job"] for one in tenants()]
    assert not list(Path("out/jobs").glob("*.*"))
