"""Real submitit_local jobs and real kills. `python -m bench.slurm` does the same on Slurm."""

import json
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from gcnbench.cli.main import main
from gcnbench.config.planning import make_plan
from gcnbench.results.analysis.points import machine_name
from gcnbench.runner import graph_cache
from gcnbench.runner.cluster.cores import own_cores, physical_cores
from gcnbench.runner.cluster.launcher import GIB, Request
from gcnbench.runner.cluster.mailbox import Ticket
from gcnbench.runner.cluster.verdict import verdict
from gcnbench.runner.machine import describe_machine
from gcnbench.runner.resources import usable_cores
from tests.helpers import MIB, QUICK, ROOT, UNTRACKED, alive, mlflow_runs, rows, start, wait_for

LOCAL, SLURM = "hydra/launcher=submitit_local", "hydra/launcher=submitit_slurm"
TENANT = f"--config-dir={ROOT / 'bench' / 'plugins'}", "engine=tenant", *QUICK, UNTRACKED
HOLD = Path("hold")

two_cores = pytest.mark.skipif(
    min(len(physical_cores()), usable_cores()) < 2, reason="needs two cores"
)


@pytest.fixture(autouse=True)
def release_jobs(tmp_path):
    yield
    (tmp_path / HOLD).unlink(missing_ok=True)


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


def requests(*words):
    plan = make_plan(words)
    return [plan.launcher.request(planned.case) for planned in plan.cases]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("hydra/launcher=submitit_slrum", "Did you mean submitit_slurm?"),
        (f"{SLURM} hydra.launcher.partiton=a", "partiton: no such key. Did you mean partition?"),
        ("hydra.launcher.partition=a", "needs hydra/launcher=submitit_slurm"),
        (f"{SLURM} hydra.launcher.exclude=a,b", "in quotes if it has commas"),
        (f"{LOCAL} hydra.launcher.mem_gb=4GB", "mem_gb=4GB: give a number above 0"),
        (f"{SLURM} hydra.launcher.nodes=2", "one task on one node"),
        (f"{SLURM} hydra.launcher.setup=ls", "give a list of texts"),
        (f"{SLURM} hydra.launcher.additional_parameters.array=1", "sets --array itself"),
        (f"{LOCAL} hydra.launcher.submitit_folder='~no-such-user/x'", "no user's home folder"),
        (f"capacity {LOCAL}", "capacity runs on one machine"),
        (SLURM, "sbatch is not on the path"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(words, expected, capsys, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert main(words.split()) == 2
    assert expected in capsys.readouterr().err and not list(Path().iterdir())


def test_a_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "submitit", None)
    assert main([LOCAL]) == 2
    assert "gcnbench[slurm]" in capsys.readouterr().err


def test_launcher_keys_reach_neither_the_id_nor_the_config():
    many = keys("partition=a", "mem_gb=3", "cpus_per_task=8", "setup=['module load x']")
    launchers = [], ["hydra/launcher=basic"], [LOCAL, *many], [SLURM, *many]
    first, *others = (make_plan([*QUICK, *words]).cases for words in launchers)
    assert all(cases == first for cases in others)


def test_a_job_is_sized_for_its_case_and_not_for_the_login_node():
    assert requests(SLURM, "device=cuda:1") == [Request(1, 65, None, 2)]
    assert requests(SLURM, "threads=96", "limits.memory=500GiB", "limits.seconds=7200") == [
        Request(96, 125, 557 * GIB, 0)
    ]
    ranks = "engine=distributed", "engine.workers=4", "device=cpu,cuda,cuda:1"
    assert requests(SLURM, *ranks) == [Request(4, 65, None, gpus) for gpus in (0, 4, 5)]
    sized = keys("cpus_per_task=6", "gres=gpu:1")
    plan = make_plan([SLURM, *sized, "+sweep=threads", "also_on_gpu=[fused]"])
    assert {planned.case.threads for planned in plan.cases} == {1, 2, 4, 6}
    assert {planned.case.device for planned in plan.cases} == {"cpu", "cuda"}


@pytest.mark.parametrize(
    ("count", "cpus"), [(1, [0]), (2, [0, 2]), (4, [0, 1, 2, 4]), (9, range(5))]
)
def test_a_job_takes_hyperthreads_only_once_it_has_every_core(count, cpus, monkeypatch):
    cores = {f"{os.getpid()}-{n}": siblings for n, siblings in enumerate(([0, 1], [2, 3], [4]))}
    pinned = []
    monkeypatch.setattr("gcnbench.runner.cluster.cores.physical_cores", lambda: cores)
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, chosen: pinned.extend(chosen))
    with own_cores(count):
        assert pinned == list(cpus)


def test_a_preset_can_choose_the_launcher():
    Path("conf/sweep").mkdir(parents=True)
    Path("conf/sweep/site.yaml").write_text(
        "# @package _global_\ndefaults: [{override /hydra/launcher: submitit_slurm}]\n"
        "hydra: {launcher: {partition: long, qos: low}}"
    )
    plan = make_plan(["+sweep=site", *keys("qos=high")], [Path("conf")])
    assert plan.launcher.options == {"partition": "long", "qos": "high"}
    assert make_plan(["+sweep=site", "hydra/launcher=basic"], [Path("conf")]).launcher is None


@pytest.mark.parametrize(
    ("state", "log", "status"),
    [
        ("OUT_OF_MEMORY", "", "oom"),
        ("", "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch.", "oom"),
        ("FAILED", "slurmstepd: error: Exceeded job memory limit", "oom"),
        ("TIMEOUT", "", "timeout"),
        (
            "",
            "slurmstepd: error: *** JOB 7 ON a CANCELLED AT 12:00 DUE TO TIME LIMIT ***",
            "timeout",
        ),
        ("CANCELLED", "slurmstepd: error: *** JOB 7 ON a CANCELLED AT 12:00 ***", "crashed"),
        ("NODE_FAIL", "", "crashed"),
    ],
)
def test_the_state_or_the_log_of_a_job_gives_its_status(state, log, status):
    ticket = Ticket("slurm", "7", "name", "log", Request(1, 1, None, 0))
    assert verdict(ticket, state, log, {"machine": {"job_cpus": "0"}})["status"] == status
    never_had_cores = verdict(ticket, state, log, {"machine": {}})
    assert never_had_cores["status"] == status.replace("timeout", "crashed")


def test_the_cache_spares_what_other_jobs_are_using():
    settings = make_plan([*QUICK, "cache_size=0"]).settings
    cache = graph_cache.GraphCache(replace(settings, cache_grace=900))
    key, dead = "0" * 16, 2**22 + 1
    kept = {f"{key}.{'a' * 16}.{dead}.part": 60, f"{key}.npz": 60}
    gone = {f"{key}.{graph_cache._HOST}.{dead}.part": 0, f"{key}.{'b' * 16}.1.part": 10**6}
    for name, age in {**kept, **gone, f"{'1' * 16}.npz": 1000}.items():
        (cache.folder / name).write_text("x")
        os.utime(cache.folder / name, (time.time() - age,) * 2)
    cache.trim()
    assert {file.name for file in cache.folder.iterdir()} == set(kept)


def test_a_sweep_begun_here_goes_on_as_jobs(no_report):
    words = [*TENANT, "threads=auto"]
    assert main(words) == 0
    job = keys("cpus_per_task=1", "mem_gb=1")
    assert main([*words, LOCAL, *job, "seed=0,1", "tracking.enabled=true"]) == 0
    here, there = rows()
    assert len(tenants()) == 2 and here["threads"] == there["threads"] == usable_cores()
    assert (here["status"], there["status"], there["sweep_id"]) == ("ok", "ok", here["sweep_id"])
    assert 256 * MIB < there["limit_bytes"] < GIB < here["limit_bytes"]
    assert there["machine"]["job_id"] == tenants()[1]["job"]
    logged = sorted(run.data.tags["case_id"] for run in mlflow_runs()[1])
    assert logged == sorted([here["case_id"], there["case_id"]])


@two_cores
def test_jobs_keep_to_their_own_cores_and_a_lost_one_is_run_again(no_report):
    sweep = held(2, "seed=0,1")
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
    assert main([*TENANT, LOCAL, "seed=0,1"]) == 0
    assert [row["status"] for row in rows()] == ["ok", "ok"] and len(tenants()) == 3


def test_a_job_waits_for_cores_that_another_sweep_holds_and_its_time_runs_out(no_report):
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


def test_a_job_killed_for_time_is_a_result_until_it_gets_more(no_report):
    HOLD.touch()
    for _ in range(2):
        assert main([*TENANT, LOCAL, *keys("timeout_min=0.06")]) == 0
        HOLD.unlink(missing_ok=True)
        assert [row["status"] for row in rows()] == ["timeout"]
    assert main([*TENANT, LOCAL]) == 0
    assert [row["status"] for row in rows()] == ["ok"]


@two_cores
@pytest.mark.parametrize("launcher", ["hydra/launcher=basic", LOCAL])
def test_jobs_outlive_the_submitter_and_are_not_run_again(launcher, no_report, monkeypatch):
    sweep = held(2, "seed=0,1")
    jobs = psutil.Process(sweep.pid).children(recursive=True)
    sweep.kill()
    sweep.wait()

    def say(_, text=""):
        if text.startswith("Taking over 2"):
            HOLD.unlink()

    monkeypatch.setattr("gcnbench.runner.display.Display.say", say)
    if launcher != LOCAL:
        HOLD.unlink()
        wait_for(lambda: not alive(jobs))
    assert not Path("out/results.jsonl").exists()
    assert main([*TENANT, launcher, "seed=0,1"]) == 0
    assert {row["machine"]["job_id"] for row in rows()} == {one["job"] for one in tenants()}
    assert len(tenants()) == 2 and not list(Path("out/jobs").glob("*.*"))
