"""submitit's real scripts, given to stand-in commands. `python -m bench.slurm` uses real ones."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from gcnbench import UsageError
from gcnbench.cli.main import main
from gcnbench.harness.config.job_requests import GIB, Request
from gcnbench.harness.runner.cluster import slurm
from gcnbench.harness.runner.cluster.job import job_memory, make_tasks
from gcnbench.harness.runner.planning import make_plan
from tests import stand_in_slurm
from tests.harness.runner import sweeps, test_secrets
from tests.helpers import QUICK, UNTRACKED, heed_hang_ups, rows, start
from tests.stand_in_slurm import STATE

SLURM = "hydra/launcher=submitit_slurm"


@pytest.fixture(autouse=True)
def commands(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    for name in "sbatch", "squeue", "sacct", "scancel", "srun":
        line = f'exec "{sys.executable}" -IS "{stand_in_slurm.__file__}" {name} "$@"'
        (folder / name).write_text(f"#!/bin/sh\n{line}\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(slurm._Backoff, "due", lambda _: True)
    STATE.write_text('{"jobs": []}')


def site(**changes):
    STATE.write_text(json.dumps({**json.loads(STATE.read_text()), **changes}))


def jobs():
    return json.loads(STATE.read_text())["jobs"]


def change(job_id, **changes):
    site(jobs=[{**job, **changes} if job["id"] == job_id else job for job in jobs()])


class Submitter:
    def __init__(self, *words):
        plan = make_plan([*QUICK, SLURM, *words])
        self.waiting = make_tasks(plan, plan.launcher)
        self.warnings, self.records = [], []
        self.scheduler = slurm.SlurmScheduler(plan.launcher, Path("jobs"), self.warnings.append)
        self.fill()

    def fill(self):
        while batch := self.scheduler.next_batch(self.waiting, self.records):
            for task, record in zip(batch, self.scheduler.submit(batch), strict=False):
                self.waiting.remove(task)
                self.records.append(record)

    def finish(self, count):
        for _ in range(count):
            change(self.records.pop(0).job_id, state="COMPLETED")
        self.fill()

    def ended(self, *with_result):
        return self.scheduler.ended(self.records, set(with_result))


def test_the_users_variables_are_defaults_and_override_nothing(monkeypatch):
    overriding = {
        "ARRAY_INX": "0-8", "JOB_NAME": "other", "MEM_PER_CPU": "1M", "OUTPUT": "elsewhere",
        "PARTITION": "short", "TIMELIMIT": "1", "WAIT": "1",
    }  # fmt: skip
    for name, value in {**overriding, "ACCOUNT": "lab", "WCKEY": "site"}.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    monkeypatch.setenv("SQUEUE_PARTITION", "short")
    monkeypatch.setenv("SCANCEL_STATE", "RUNNING")
    monkeypatch.setattr(slurm, "FILE_DELAY_SECONDS", -1)
    sweep = Submitter("hydra.launcher.partition=long", "hydra.launcher.mem_gb=2")
    (job,) = jobs()
    seen = [job[name] for name in ("partition", "time", "mem", "account", "wckey")]
    assert seen == ["long", "65", "2048M", "lab", "site"]
    assert not {"wait", "mem-per-cpu"} & set(job) and job["output"] != "elsewhere"
    assert ", ".join(f"SBATCH_{name}" for name in overriding) + ":" in sweep.warnings[0]
    assert sweep.ended() == {}
    sweep.scheduler.cancel(sweep.records)
    assert sweep.ended() == {"1": "CANCELLED"}


@pytest.mark.parametrize(("gres", "kept"), [("gpu:1", None), ("scratch:9", "scratch:9")])
def test_only_a_default_that_names_gpus_gives_way_to_a_cases_gpus(gres, kept, monkeypatch):
    monkeypatch.setenv("SBATCH_GRES", gres)
    Submitter("engine=distributed", "engine.workers=4", "device=cuda")
    assert [(job["gpus-per-node"], job.get("gres")) for job in jobs()] == [("4", kept)]


@pytest.mark.parametrize("source", ["key", "SBATCH_CLUSTERS", "SLURM_CLUSTERS"])
def test_a_later_run_finds_jobs_on_the_cluster_that_they_went_to(source, monkeypatch):
    monkeypatch.setattr(slurm, "FILE_DELAY_SECONDS", -1)
    monkeypatch.setenv(source, "far")
    key = ["hydra.launcher.additional_parameters={clusters:far}"] * (source == "key")
    first = Submitter("repeats=2", *key)
    monkeypatch.delenv(source)
    site(accounts=True)
    change("1_0", state="TIMEOUT", dropped=True)
    later = Submitter()
    later.records += first.records
    assert later.ended() == {"1_0": "TIMEOUT"}
    later.scheduler.cancel(later.records[::2])
    assert later.ended() == {"1_0": "TIMEOUT", "1_1": "CANCELLED", "3": "CANCELLED"}


@pytest.mark.parametrize(("limit", "sizes"), [(3, [3, 3, 1]), (0, [1] * 7)])
def test_an_array_above_the_largest_size_is_split(limit, sizes):
    site(MaxArraySize=limit)
    arrays = [record.job_id.partition("_")[0] for record in Submitter("repeats=7").records]
    assert [arrays.count(array) for array in dict.fromkeys(arrays)] == sizes


def test_split_arrays_together_keep_to_array_parallelism():
    site(MaxArraySize=2)
    sweep = Submitter("repeats=8", "hydra.launcher.array_parallelism=3")
    assert len(jobs()) == 3
    sweep.finish(2)
    assert len(jobs()) == 5


def test_the_queue_is_topped_up_to_the_limit_which_other_jobs_share():
    site(MaxSubmitJobs=4)
    other = Submitter("repeats=4")
    sweep = Submitter("repeats=9")
    assert not sweep.records and "limit on queued jobs" in sweep.warnings[0]
    other.finish(3)
    sweep.fill()
    assert len(sweep.records) == 3
    sweep.finish(2)
    assert (len(sweep.records), len(sweep.waiting)) == (3, 4)


def test_a_limit_of_no_jobs_is_an_error_and_not_a_wait():
    site(MaxSubmitJobs=0)
    with pytest.raises(UsageError, match="AssocMaxSubmitJobLimit"):
        Submitter("repeats=2")


@pytest.mark.slow
def test_a_sweep_above_the_limit_on_jobs_ends_with_every_result(no_report, monkeypatch):
    monkeypatch.setenv("SBATCH_JOB_NAME", "other")
    site(MaxSubmitJobs=1, runs=True)
    assert main([*QUICK, UNTRACKED, SLURM, "engine=scipy", "repeats=2"]) == 0
    assert [(row["status"], row["machine"]["job_id"]) for row in rows()] == [
        ("ok", "1"),
        ("ok", "2"),
    ]


def test_a_job_is_one_task_on_whole_cores():
    Submitter("threads=4", "hydra.launcher.gpus_per_task=2")
    Submitter("hydra.launcher.additional_parameters={hint:multithread}")
    whole, threaded = jobs()
    assert (whole["ntasks"], whole["cpus-per-task"], whole["threads-per-core"]) == ("1", "4", "1")
    assert "threads-per-core" not in threaded


def test_mem_per_gpu_is_for_the_jobs_that_have_gpus():
    Submitter("device=cpu,cuda", "limits.memory=1GiB", "hydra.launcher.mem_per_gpu=9G")
    assert [(job.get("mem"), job.get("mem-per-gpu")) for job in jobs()] == [
        ("3072M", None),
        (None, "9G"),
    ]


def test_a_job_that_squeue_has_dropped_gets_time_for_its_file(monkeypatch):
    sweep = Submitter("repeats=3")
    for record, state in zip(sweep.records, ("COMPLETED", "RUNNING", "TIMEOUT"), strict=True):
        change(record.job_id, state=state, dropped=True)
    assert sweep.ended() == {} and sweep.ended("1_0") == {"1_0": ""}
    site(accounts=True)
    assert sweep.ended() == {"1_2": "TIMEOUT"}
    monkeypatch.setattr(slurm, "FILE_DELAY_SECONDS", 0)
    assert sweep.ended() == {"1_0": "COMPLETED", "1_1": "", "1_2": "TIMEOUT"}


@pytest.mark.parametrize(
    ("variables", "allocated", "gib"),
    [
        ({"MEM_PER_GPU": 20480, "GPUS_ON_NODE": 2}, "", 40),
        ({"MEM_PER_NODE": 3072}, "", 3),
        ({"MEM_PER_CPU": 1024}, "", 2),
        ({}, "cpu=4,mem=1.50G,node=1,billing=4", 1.5),
        ({}, "cpu=2,node=1", 8),
        ({"THREADS_PER_CORE": 1}, "cpu=4,node=1", 16),
    ],
)
def test_a_job_knows_its_memory(variables, allocated, gib, monkeypatch):
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 16 if logical else 8)
    for name, value in {"JOB_ID": 1, "CPUS_ON_NODE": 2, **variables}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    site(allocated=allocated)
    assert job_memory(Request(1, 1, None, 1), 64 * GIB) == gib * GIB


@pytest.mark.parametrize(("number", "state"), [("SIGHUP", "PENDING"), ("SIGTERM", "CANCELLED")])
def test_jobs_outlive_the_terminal_but_not_an_order_to_stop(number, state):
    sweep = start(*QUICK, UNTRACKED, SLURM, preexec_fn=heed_hang_ups)
    next(line for line in sweep.stdout if line.startswith("Submitted"))
    sweep.send_signal(signal.Signals[number])
    sweep.communicate(timeout=120)
    assert (sweep.returncode, jobs()[0]["state"]) == (128 + signal.Signals[number], state)


def test_secrets_reach_a_job_that_inherits_nothing_and_stay_out_of_its_files(
    no_report, monkeypatch
):
    monkeypatch.setenv("TOKEN", "hunter3")
    monkeypatch.setenv("SBATCH_EXPORT", "NONE")
    site(runs=True)
    setup = "hydra.launcher.setup=['export DB=postgres://me:hunter2@host']"
    words = [word for word in test_secrets.WORDS if "env.DB" not in word]
    assert sweeps.statuses(sweeps.sweep(*words, SLURM, setup)) == ["ok"]
    assert Path("told").read_text() == f"{test_secrets.TOLD}\n"
    assert test_secrets.leaks("out") == []
