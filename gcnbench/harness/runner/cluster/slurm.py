"""Jobs on Slurm. Their states come from squeue, since many clusters have no sacct."""

import io
import os
import re
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence, Set
from contextlib import redirect_stderr
from pathlib import Path

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from gcnbench.base.errors import UsageError, one_line
from gcnbench.harness.config.job_requests import Launcher
from gcnbench.harness.runner.cluster.handover import exported, script_lines, variables_for
from gcnbench.harness.runner.cluster.job import Task, run_on_slurm
from gcnbench.harness.runner.cluster.job_directory import JobRecord
from gcnbench.harness.runner.cluster.sbatch import (
    chosen_clusters,
    exporting,
    script_parameters,
    user_variables,
)
from gcnbench.harness.runner.cluster.slurm_commands import (
    JobInfo,
    accounted_jobs,
    cancel_jobs,
    listed_jobs,
)

MAX_ARRAY = 1000  # Slurm's default limit
FILE_DELAY_SECONDS = 90  # NFS can hide a new file from other hosts for a minute
FINAL_STATES = {
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY",
    "PREEMPTED", "TIMEOUT",
}  # fmt: skip
ORDINARY_REASONS = {"None", "Priority", "Resources", "JobArrayTaskLimit", "BeginTime"}
# In sbatch's refusals. It names the limit, as in QOSMaxSubmitJobPerUserLimit, but not its value.
_ARRAY_TOO_LARGE = re.compile("job array", re.I)
_TOO_MANY_JOBS = re.compile("(Max|Grp)Submit")
_NO_SUCH_NODE = re.compile("node configuration|CPU count")


class _Backoff:
    """Spares the controller: the longer a sweep lasts, the less often it asks."""

    def __init__(self) -> None:
        self._opened, self._next = time.monotonic(), 0.0

    def due(self) -> bool:
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + min(30, 1 + (now - self._opened) / 20)
        return True


class SlurmScheduler:
    def __init__(self, launcher: Launcher, folder: Path, warn: Callable[[str], None]) -> None:
        self.launcher, self.folder, self.warn = launcher, folder, warn
        self.name = launcher.name or f"gcnbench-{uuid.uuid4().hex[:6]}"
        self.clusters = chosen_clusters(launcher)
        self._state_backoff, self._room_backoff = _Backoff(), _Backoff()
        self._awaited: dict[str, float] = {}  # since when, for the file of each ended job
        self._array_size = MAX_ARRAY
        self._room = MAX_ARRAY  # a guess at how many more jobs the user may queue
        self._blocking: set[str] = set()  # the user's jobs, while they leave no room

    def next_batch(self, waiting: Sequence[Task], active: Sequence[JobRecord]) -> list[Task]:
        """An array holds jobs of one size."""
        if not self._has_room():
            return []
        counts, parallelism = Counter(t.request for t in active), self.launcher.array_parallelism
        request = next((t.request for t in waiting if counts[t.request] < parallelism), None)
        if request is None:
            return []
        # Slurm throttles each array by itself, so a further one gets only the places left over.
        places = parallelism - counts[request] if counts[request] else MAX_ARRAY
        alike = [task for task in waiting if task.request == request]
        return alike[: min(places, self._array_size, self._room)]

    def _has_room(self) -> bool:
        """At the limit on queued jobs, each job of the user's that ends makes room for one."""
        if self._blocking and self._room_backoff.due():
            live = self._live_jobs()
            if live is not None and (gone := self._blocking - live):
                self._blocking, self._room = set(), len(gone)
        return not self._blocking

    def _live_jobs(self) -> set[str] | None:
        jobs = self._listed(self.clusters)
        return None if jobs is None else {j.job_id for j in jobs if j.state not in FINAL_STATES}

    def submit(self, batch: Sequence[Task]) -> list[JobRecord]:
        """Halves the batch until the cluster's limits admit it."""
        may_retry = True
        while True:
            try:
                return self._sbatch(batch)
            except (FailedJobError, FailedSubmissionError) as error:
                too_many = _TOO_MANY_JOBS.search(str(error))
                if len(batch) > 1 and too_many:
                    self._room = len(batch) // 2
                elif len(batch) > 1 and _ARRAY_TOO_LARGE.search(str(error)):
                    self._array_size = len(batch) // 2
                elif too_many and (live := self._live_jobs()):
                    self._blocking = live
                    self.warn("Slurm's limit on queued jobs is reached; more follow as jobs end.")
                    return []
                elif too_many and may_retry:  # the last job may have ended since the refusal
                    may_retry = False
                else:
                    raise _refusal(batch, str(error)) from error
                batch = batch[: min(self._array_size, self._room)]

    def _sbatch(self, batch: Sequence[Task]) -> list[JobRecord]:
        request = batch[0].request
        parameters = script_parameters(self.launcher, request, self.name)
        kept, overriding = user_variables(parameters)
        if overriding:
            self.warn(f"Ignoring {', '.join(overriding)}: the jobs' own options come first.")
        secrets = variables_for(task.planned.case for task in batch)
        if parameters.get("setup"):
            parameters["setup"], of_lines = script_lines(parameters["setup"])
            secrets |= of_lines
        if (passing_on := exporting(parameters, secrets)) != parameters:
            kept.pop("SBATCH_EXPORT", None)  # it would override the script
        executor = submitit.SlurmExecutor(self.folder)
        executor.update_parameters(**passing_on)
        # If we are a job ourselves, our own allocation must not leak into the new ones.
        with submitit.helpers.clean_env(), redirect_stderr(io.StringIO()), exported(secrets):
            os.environ.update(kept)
            jobs = executor.map_array(run_on_slurm, [task.for_disk() for task in batch])
        log = "stdout" if self.launcher.sbatch.get("stderr_to_stdout") else "stderr"
        logs = ((job.job_id, str(getattr(job.paths, log))) for job in jobs)
        return [
            JobRecord("slurm", job_id, self.name, file, request, self.clusters)
            for job_id, file in logs
        ]

    def ended(self, records: Sequence[JobRecord], with_result: Set[str]) -> dict[str, str]:
        if not self._state_backoff.due():
            return {}
        ended, now = {}, time.monotonic()
        for clusters in {record.slurm_clusters for record in records}:
            there = [record for record in records if record.slurm_clusters == clusters]
            for job_id, state in self._last_states(clusters, there).items():
                may_yet_appear = job_id not in with_result and state in ("COMPLETED", "")
                since = self._awaited.setdefault(job_id, now) if may_yet_appear else None
                if since is None or now - since > FILE_DELAY_SECONDS:
                    ended[job_id] = state
        return ended

    def _last_states(self, clusters: str | None, records: Sequence[JobRecord]) -> dict[str, str]:
        """Of the jobs that are over. Silence from Slurm does not make a job lost."""
        listed = self._listed(clusters)
        if listed is None:
            return {}
        jobs = _ours(listed, records)
        for job in jobs.values():
            if job.state == "PENDING" and job.reason not in ORDINARY_REASONS:
                self.warn(f"Slurm holds jobs back, for the reason {job.reason}.")
        states = {record.job_id: "" for record in records if record.job_id not in jobs}
        if states:
            for job_id, job in _ours(accounted_jobs(clusters, states), records).items():
                # The accounts can lag. They give a cancelled job as "CANCELLED by 1000".
                if job_id in states and job.state.partition(" ")[0] in FINAL_STATES:
                    states[job_id] = job.state
        return states | {id_: job.state for id_, job in jobs.items() if job.state in FINAL_STATES}

    def _listed(self, clusters: str | None) -> list[JobInfo] | None:
        try:
            return listed_jobs(clusters)
        except OSError as error:
            self.warn(f"squeue failed ({error}). The jobs go on, and it is asked again.")
            return None

    def cancel(self, records: Sequence[JobRecord]) -> None:
        groups: dict[tuple[str | None, str], list[str]] = {}
        # The last first, or they would start on the cores that the first give up.
        for record in reversed(records):
            groups.setdefault((record.slurm_clusters, record.mark), []).append(record.job_id)
        for (clusters, name), job_ids in groups.items():
            cancel_jobs(clusters, name, job_ids)


def _ours(jobs: Sequence[JobInfo], records: Sequence[JobRecord]) -> dict[str, JobInfo]:
    ours = {(record.job_id, record.mark) for record in records}
    return {job.job_id: job for job in jobs if (job.job_id, job.name) in ours}


def _refusal(batch: Sequence[Task], reason: str) -> UsageError:
    remedy = "check the hydra.launcher keys"
    if _NO_SUCH_NODE.search(reason):
        remedy += ", where cpus_per_task counts cores and not hyperthreads"
    size = batch[0].request.describe()
    return UsageError(f"Slurm refused {len(batch)} job(s) of {size} ({one_line(reason)}); {remedy}")
