"""Which of a stored row and a job's result is kept, and what an ended job leaves."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from gcnbench.config.planning import make_plan
from gcnbench.runner.cluster.job import make_task
from gcnbench.runner.cluster.mailbox import Delivery, Mailbox, Ticket
from gcnbench.runner.cluster.merge import merge, merge_left_over, post_mortem
from gcnbench.runner.display import Display
from gcnbench.runner.session import open_session
from tests.helpers import QUICK, UNTRACKED, rows

EARLIER, LATER = "2020-01-01T00:00:00.000+00:00", "2020-01-01T00:00:00.001+00:00"
MAILBOX = Mailbox(Path("out"))


@pytest.fixture
def job(monkeypatch):
    monkeypatch.setattr("gcnbench.runner.session.Session.conclude", lambda _: None)
    plan = make_plan([*QUICK, UNTRACKED, "hydra/launcher=submitit_slurm"])
    task = make_task(plan.cases[0], 0, plan.settings, plan.launcher.request(plan.cases[0].case))
    with open_session(plan.settings, Display()) as session:
        MAILBOX.folder.mkdir()
        yield session, task, Ticket("slurm", "7", "name", "job.log", task.request)


def result(session, task, status, finished, **fields):
    return replace(
        session.runner.result(task.planned, 0, status=status, **fields), finished=finished
    )


@pytest.mark.parametrize(
    ("stored", "delivered", "kept"),
    [
        (("ok", EARLIER), ("ok", LATER), 1),
        (("ok", EARLIER), ("diverged", LATER), 1),
        (("ok", LATER), ("ok", EARLIER), 0),
        (("oom", LATER), ("timeout", EARLIER), 0),
    ],
)
def test_the_newer_of_a_row_and_a_left_over_result_is_kept(job, stored, delivered, kept):
    session, task, _ = job
    session.store.add(result(session, task, *stored))
    MAILBOX.deliver(result(session, task, *delivered), [])
    merge_left_over(session)
    assert [(row["status"], row["finished"]) for row in rows()] == [(stored, delivered)[kept]]
    assert not MAILBOX.delivery(task.name)


def test_a_job_of_this_run_replaces_the_row_though_its_clock_is_behind(job):
    session, task, _ = job
    session.store.add(result(session, task, "ok", LATER))
    merge(session, Delivery(result(session, task, "oom", EARLIER), []), left_over=False)
    assert [row["status"] for row in rows()] == ["oom"]


def test_a_job_that_was_killed_long_ago_does_not_replace_a_later_row(job):
    session, task, ticket = job
    session.store.add(result(session, task, "ok", EARLIER))
    Path(ticket.log).touch()
    os.utime(ticket.log, (1e9, 1e9))
    assert merge(session, post_mortem(session, task, ticket, "TIMEOUT")).status == "ok"


@pytest.mark.parametrize(
    ("state", "status"), [("OUT_OF_MEMORY", "oom"), ("TIMEOUT", "timeout"), ("FAILED", "crashed")]
)
def test_a_killed_job_keeps_its_log(job, state, status):
    session, task, ticket = job
    Path(ticket.log).write_text("last words")
    found = post_mortem(session, task, ticket, state).result
    assert (found.status, Path("out", found.log).read_text()) == (status, "last words")


def test_a_crash_that_slurm_caused_keeps_both_logs(job):
    session, task, ticket = job
    own = result(session, task, "crashed", LATER, log=f"logs/{task.name}.log")
    Path("out/logs").mkdir()
    Path("out", own.log).write_text("the child's")
    Path(ticket.log).write_text("the job's")
    MAILBOX.deliver(own, [])
    found = post_mortem(session, task, ticket, "OUT_OF_MEMORY").result
    assert (found.status, Path("out", found.log).read_text()) == ("oom", "the child's\nthe job's")
