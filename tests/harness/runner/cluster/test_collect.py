"""Which of a stored row and a job's result is kept, and what an ended job leaves."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from gcnbench.harness.runner.cluster.collect import (
    job_limit_was_raised,
    result_of_ended_job,
    store_job_result,
)
from gcnbench.harness.runner.cluster.dispatch import collect_left_over
from gcnbench.harness.runner.cluster.job import make_tasks
from gcnbench.harness.runner.cluster.job_directory import JobDirectory, JobRecord, JobResult
from gcnbench.harness.runner.display import Display
from gcnbench.harness.runner.planning import make_plan
from gcnbench.harness.runner.session import open_session
from tests.helpers import MIB, QUICK, ROOT, UNTRACKED, made_up, rows

EARLIER, LATER = "2020-01-01T00:00:00.000+00:00", "2020-01-01T00:00:00.001+00:00"
SLURM, JOBS = "hydra/launcher=submitit_slurm", JobDirectory(Path("out"))


def task_of(*overrides):
    plan = make_plan([*QUICK, SLURM, *overrides])
    return make_tasks(plan, plan.launcher)[0]


@pytest.fixture(scope="module")
def plan():
    return make_plan([*QUICK, UNTRACKED, SLURM, "cache_dir=cache"])


@pytest.fixture
def job(plan, no_report):
    (task,) = make_tasks(plan, plan.launcher)
    with open_session(plan.settings, Display()) as session:
        JOBS.folder.mkdir()
        yield session, task, JobRecord("slurm", "7", "name", "job.log", task.request)


def result(session, task, status, finished, **fields):
    if status == "ok":
        fields |= {"epoch_seconds": [0.1], "epoch_median_seconds": 0.1, "peak_cpu_bytes": MIB}
    return replace(
        session.runner.result(task.planned, 0, status=status, **fields), finished=finished
    )


@pytest.mark.parametrize(
    ("stored", "left", "kept"),
    [
        (("ok", EARLIER), ("ok", LATER), 1),
        (("ok", EARLIER), ("diverged", LATER), 1),
        (("ok", LATER), ("ok", EARLIER), 0),
        (("oom", LATER), ("timeout", EARLIER), 0),
    ],
)
def test_the_newer_of_a_row_and_a_left_over_result_is_kept(plan, job, stored, left, kept):
    session, task, _ = job
    session.store.add(result(session, task, *stored))
    JOBS.write_result(result(session, task, *left), [])
    collect_left_over(plan, session)
    assert [(row["status"], row["finished"]) for row in rows()] == [(stored, left)[kept]]
    assert not JOBS.read_result(task.name)


def test_a_job_of_this_run_replaces_the_row_though_its_clock_is_behind(job):
    session, task, _ = job
    session.store.add(result(session, task, "ok", LATER))
    store_job_result(session, JobResult(result(session, task, "oom", EARLIER), []), left_over=False)
    assert [row["status"] for row in rows()] == ["oom"]


def test_a_job_that_was_killed_long_ago_does_not_replace_a_later_row(job):
    session, task, record = job
    session.store.add(result(session, task, "ok", EARLIER))
    Path(record.log).touch()
    os.utime(record.log, (1e9, 1e9))
    killed = result_of_ended_job(session, task, record, "TIMEOUT")
    assert store_job_result(session, killed, left_over=True).status == "ok"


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
def test_the_state_or_the_log_of_a_job_gives_its_status(job, state, log, status):
    session, task, record = job
    Path(record.log).write_text(log)
    JOBS.write_progress(task.name, {"job_cpus": "0"}, "train")
    found = result_of_ended_job(session, task, record, state).result
    assert (found.status, found.phase) == (status, "train")
    assert Path("out", found.log).read_text() == (log or found.error)
    JOBS.write_progress(task.name, {}, None)
    never_had_cores = result_of_ended_job(session, task, record, state).result
    assert never_had_cores.status == status.replace("timeout", "crashed")


@pytest.mark.parametrize("content", ['{"format": 1, "case_', "[]", '{"format": 1, "status": "ok"}'])
def test_a_job_whose_result_is_damaged_counts_as_lost(job, content):
    session, task, record = job
    Path(f"out/jobs/{task.name}.json").write_text(content)
    found = result_of_ended_job(session, task, record, "COMPLETED").result
    assert (found.status, found.error) == ("crashed", "job 7 was lost (COMPLETED)")


def test_a_crash_that_slurm_caused_keeps_both_logs(job):
    session, task, record = job
    own = result(session, task, "crashed", LATER, log=f"logs/{task.name}.log")
    Path("out/logs").mkdir()
    Path("out", own.log).write_text("the child's")
    Path(record.log).write_text("the job's")
    JOBS.write_result(own, [])
    found = result_of_ended_job(session, task, record, "OUT_OF_MEMORY").result
    assert (found.status, Path("out", found.log).read_text()) == ("oom", "the child's\nthe job's")


def test_a_case_that_outgrew_its_job_runs_again_only_in_a_larger_one():
    machine = {"job_id": "7", "job_minutes": 65, "job_memory_bytes": 2048 * MIB}
    oom = made_up(status="oom", phase="train", limit_bytes=512 * MIB, machine=machine)
    assert not job_limit_was_raised(oom, task_of("hydra.launcher.mem_gb=2"))
    assert job_limit_was_raised(oom, task_of("hydra.launcher.mem_gb=3"))
    assert not job_limit_was_raised(oom, task_of("hydra.launcher.mem_gb=3", "limits.memory=512MiB"))
    for space, again in (0, False), (MIB, True):
        finished = made_up(peak_disk_bytes=space, limit_bytes=512 * MIB, machine=machine)
        assert job_limit_was_raised(finished, task_of("hydra.launcher.mem_gb=3")) == again


def test_the_job_files_of_the_first_release_are_picked_up(plan, job, capsys):
    session, task, _ = job
    request = {"cores": 1, "minutes": 65, "memory": None, "gpus": 0}
    record = {"cluster": "local", "job_id": "7", "mark": "m", "log": "7.err", "request": request}
    Path(f"out/jobs/{task.name}.ticket").write_text(json.dumps(record))
    collect_left_over(plan, session)
    assert "to wait for them instead, add hydra/launcher=submitit_local" in capsys.readouterr().err

    lines = (ROOT / "tests/fixtures/format-1/results.jsonl").read_text().splitlines()
    row = json.loads(lines[0]) | {"case_id": task.planned.case.id, "warnings": ["From the job."]}
    Path(f"out/jobs/{task.name}.json").write_text(json.dumps(row))
    collect_left_over(plan, session)
    assert capsys.readouterr().err == "Warning: From the job.\n"
    assert [stored["losses"] for stored in rows()] == [row["losses"]]
    assert session.stored(task.planned.case, 0) is None  # other code measured it
    assert not list(JOBS.folder.iterdir())
