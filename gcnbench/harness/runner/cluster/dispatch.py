"""The submitting process: hand out the cases that are still to do, and wait for their results.

A sweep calls `check_launcher`, `collect_left_over` and `run_as_jobs`, in that order.
"""

import importlib.util
import shutil
import signal
import threading
import time
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from datetime import datetime
from typing import Protocol

from gcnbench.base.errors import HungUp, UsageError
from gcnbench.harness.config.job_requests import Launcher
from gcnbench.harness.runner.cluster.collect import (
    job_limit_was_raised,
    result_of_ended_job,
    store_job_result,
)
from gcnbench.harness.runner.cluster.job import Task, make_tasks
from gcnbench.harness.runner.cluster.job_directory import (
    PROGRESS,
    RECORD,
    RESULT,
    JobDirectory,
    JobRecord,
    JobResult,
    run_name,
)
from gcnbench.harness.runner.display import case_labels
from gcnbench.harness.runner.plan import Plan
from gcnbench.harness.runner.session import Session

POLL_SECONDS = {"local": 0.2, "slurm": 1.0}


def check_launcher(launcher: Launcher) -> None:
    """Call it before `out` is made, so that a refusal leaves no folder behind."""
    if not importlib.util.find_spec("submitit"):
        raise UsageError(
            f"hydra/launcher=submitit_{launcher.cluster} needs submitit, from the extra `slurm`. "
            'Run: pip install "gcnbench[slurm]"'
        )
    for program in "sbatch", "squeue", "scancel", "srun":
        if launcher.remote and not shutil.which(program):
            raise UsageError(
                f"hydra/launcher=submitit_slurm: {program} is not on the path; run this on a "
                "cluster's login node, or try hydra/launcher=submitit_local"
            )


def collect_left_over(plan: Plan, session: Session) -> None:
    """Store the results of jobs that ended while no sweep was open, whatever the plan's launcher,
    and warn of jobs that this launcher cannot wait for."""
    directory = JobDirectory(plan.settings.out)
    ended = directory.final_results().values()
    if results := [store_job_result(session, job, left_over=True) for job in ended]:
        session.display.say(f"Merged the results of {len(results)} job(s) of an earlier run.")
        session.tracker.log(results)
    cluster = plan.launcher and plan.launcher.cluster
    for planned, repeat in plan.runs() if directory.names(RECORD) else ():
        record = directory.read_record(run_name(planned.case.id, repeat))
        if record and record.cluster != cluster and not session.stored(planned.case, repeat):
            session.display.warn_once(
                "Jobs of an earlier run may still be going. Their cases are run anew; to wait "
                f"for them instead, add hydra/launcher=submitit_{record.cluster}."
            )


def run_as_jobs(plan: Plan, session: Session) -> None:
    """Until the session has a result for every case. Only an interrupt cancels jobs: after any
    other end they go on, and the next run takes their results."""
    from gcnbench.harness.runner.cluster.local import LocalScheduler  # submitit is an extra
    from gcnbench.harness.runner.cluster.slurm import SlurmScheduler

    launcher, jobs = plan.launcher, JobDirectory(plan.settings.out).folder
    assert launcher
    jobs.mkdir(exist_ok=True)
    # A folder for each run, since job ids come round again and logs are appended to.
    folder = launcher.submitit_folder or jobs / f"submitit-{datetime.now():%Y%m%d-%H%M%S}"
    scheduler = (
        SlurmScheduler(launcher, folder, session.display.warn_once)
        if launcher.remote
        else LocalScheduler(launcher, folder)
    )
    _Dispatcher(plan, launcher, scheduler, session).run()


class Scheduler(Protocol):
    def next_batch(self, waiting: Sequence[Task], active: Sequence[JobRecord]) -> list[Task]:
        """The tasks to submit together now, if any."""

    def submit(self, batch: Sequence[Task]) -> list[JobRecord]:
        """Records for as many of the first tasks as there is room for, which may be none.
        Raises UsageError if the batch is refused for another reason."""

    def ended(self, records: Sequence[JobRecord], with_result: Set[str]) -> dict[str, str]:
        """The ids of the jobs that are over, each with its last state or, if unknown, "".
        `with_result` are the ids of those whose result file can be seen."""

    def cancel(self, records: Sequence[JobRecord]) -> None: ...


class _Dispatcher:
    """A task is `waiting` until it is submitted, and then `active` until its result is stored."""

    def __init__(
        self, plan: Plan, launcher: Launcher, scheduler: Scheduler, session: Session
    ) -> None:
        self.launcher, self.scheduler, self.session = launcher, scheduler, session
        self.display, self.labels = session.display, case_labels(plan)
        self.directory = JobDirectory(plan.settings.out)
        tasks = make_tasks(plan, launcher)
        self.tasks = {task.name: task for task in tasks if self._is_to_do(task)}
        self.total, self.done = len(tasks), len(tasks) - len(self.tasks)
        self.active = {
            name: record
            for name in self.tasks
            if (record := self.directory.read_record(name)) and record.cluster == launcher.cluster
        }
        self.adopted = set(self.active)  # submitted by a run that was killed
        self.waiting = {name: task for name, task in self.tasks.items() if name not in self.active}
        self.refused = False

    def _is_to_do(self, task: Task) -> bool:
        stored = self.session.stored(task.planned.case, task.repeat)
        return stored is None or job_limit_was_raised(stored, task)

    def run(self) -> None:
        if self.adopted:
            self.display.say(f"Taking over {len(self.adopted)} job(s) of an earlier run.")
        try:
            with self.display.running("Jobs:") as show:
                while self.waiting or self.active:
                    self._submit()
                    running = len(self.directory.names(PROGRESS) & self.active.keys())
                    show(f"{running} running, {self.total - self.done - running} waiting")
                    time.sleep(POLL_SECONDS[self.launcher.cluster])
                    self._collect_results()
                    self._collect_ended()
        except KeyboardInterrupt as end:
            if self.active and not (isinstance(end, HungUp) and self.launcher.remote):
                self._cancel()
            raise

    def _submit(self) -> None:
        while self.waiting and not (self.refused and self.active):
            batch = self.scheduler.next_batch([*self.waiting.values()], [*self.active.values()])
            if not batch:
                return
            try:
                self._submit_batch(batch)
            except UsageError as error:
                if not self.active:
                    raise
                self.refused = True  # it may be a site's own limit on how many jobs a user has
                self.display.warn(f"{error}. They are tried again once the others have ended.")

    def _submit_batch(self, batch: list[Task]) -> None:
        for task in batch:
            self.directory.clear(task.name)
        with _uninterrupted():  # so that no job is submitted without a record
            records = self.scheduler.submit(batch)
            for task, record in zip(batch, records, strict=False):
                self.active[task.name] = record
                self.directory.write_record(task.name, record)
                del self.waiting[task.name]
        self.refused = False
        if records and self.launcher.remote:
            job_id, size = records[0].job_id.partition("_")[0], batch[0].request.describe()
            self.display.say(f"Submitted {len(records)} job(s) of {size}, as {job_id}.")

    def _collect_results(self) -> None:
        for name, job in self.directory.final_results().items():
            if name in self.active:
                self._finish(name, job)

    def _collect_ended(self) -> None:
        names = self.directory.names(RESULT) & self.active.keys()
        with_result = {self.active[name].job_id for name in names}
        states = self.scheduler.ended([*self.active.values()], with_result)
        for name, record in list(self.active.items()):
            if record.job_id in states:
                task, state = self.tasks[name], states[record.job_id]
                self._finish(name, result_of_ended_job(self.session, task, record, state))

    def _finish(self, name: str, job: JobResult) -> None:
        result = store_job_result(self.session, job, left_over=name in self.adopted)
        task = self.tasks[name]
        del self.active[name]
        if name in self.adopted and self._is_to_do(task):
            self.adopted.remove(name)
            self.waiting[name] = task
        else:
            self.done += 1
            count = f"[{self.done:{len(str(self.total))}}/{self.total}]"
            self.display.finished(f"{count} {self.labels[result.case_id]}", result)
        self.session.tracker.log([result])

    def _cancel(self) -> None:
        with _uninterrupted():
            try:
                self.scheduler.cancel([*self.active.values()])
            except OSError as error:
                self.display.warn(f"Could not cancel the jobs ({error}); they may still run.")
                return
            self._collect_results()
            for name in self.active:
                self.directory.clear(name)
        self.display.warn(f"Cancelled {len(self.active)} job(s).")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold signals back. Processes started meanwhile never see Ctrl-C; we end them in order."""
    caught: list[int] = []
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if in_main else ()
    handlers = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in numbers}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # children inherit it
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])
