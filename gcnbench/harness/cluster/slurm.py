"""Jobs on Slurm. Their states come from squeue, since many clusters have no sacct."""

import io
import math
import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Sequence, Set
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from gcnbench.errors import UsageError, one_line
from gcnbench.harness.cluster.job import Task, run_on_slurm
from gcnbench.harness.cluster.launcher import Launcher, Request
from gcnbench.harness.cluster.mailbox import Ticket

MAX_ARRAY = 1000  # Slurm's default limit
FILE_DELAY_SECONDS = 90  # NFS can hide a new file from other hosts for a minute
FINAL_STATES = {
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY",
    "PREEMPTED", "TIMEOUT",
}  # fmt: skip
ORDINARY_REASONS = {"None", "Priority", "Resources", "JobArrayTaskLimit", "BeginTime"}
USER_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")


class SlurmQueue:
    def __init__(self, launcher: Launcher, folder: Path, warn: Callable[[str], None]) -> None:
        for program in "sbatch", "squeue", "scancel", "srun":
            if not shutil.which(program):
                raise UsageError(
                    f"hydra/launcher=submitit_slurm: {program} is not on the path; run this on a "
                    "cluster's login node, or try hydra/launcher=submitit_local"
                )
        self.launcher, self.folder, self.warn = launcher, folder, warn
        self.name = launcher.name or f"gcnbench-{uuid.uuid4().hex[:6]}"
        self._opened, self._next_look = time.monotonic(), 0.0
        self._completed: dict[str, float] = {}

    def next_batch(self, waiting: Sequence[Task], active: Sequence[Ticket]) -> list[Task]:
        """An array holds jobs of one size."""
        return [task for task in waiting if task.request == waiting[0].request][:MAX_ARRAY]

    def submit(self, batch: Sequence[Task]) -> list[Ticket]:
        request = batch[0].request
        executor = submitit.SlurmExecutor(self.folder)
        executor.update_parameters(**self._parameters(request))
        kept = {key: value for key, value in os.environ.items() if key.startswith(USER_VARIABLES)}
        try:
            # If we are a job ourselves, our own allocation must not leak into the new ones.
            with submitit.helpers.clean_env(), redirect_stderr(io.StringIO()):
                os.environ.update(kept)
                jobs = executor.map_array(run_on_slurm, batch)
        except (FailedJobError, FailedSubmissionError) as error:
            raise UsageError(
                f"Slurm refused {len(batch)} job(s) of {request.describe()} "
                f"({one_line(str(error))}); check the hydra.launcher keys"
            ) from error
        log = "stdout" if self.launcher.options.get("stderr_to_stdout") else "stderr"
        return [
            Ticket("slurm", job.job_id, self.name, str(getattr(job.paths, log)), request)
            for job in jobs
        ]

    def _parameters(self, request: Request) -> dict[str, Any]:
        parameters = {
            "job_name": self.name,
            "time": math.ceil(request.minutes),
            "cpus_per_task": request.cores,
            "mem": request.memory and f"{math.ceil(request.memory / 2**20)}M",
            "array_parallelism": self.launcher.parallelism,
            "signal_delay_s": 0,  # no early warning: a case has no checkpoint to write
            "use_srun": False,
            **self.launcher.options,
        }
        if request.gpus and not self.launcher.asks_for_gpus:
            parameters["gpus_per_node"] = request.gpus
        if arguments := self.launcher.options.get("srun_args"):
            # From Slurm 22.05, srun does not take this over from sbatch.
            own = f"--cpus-per-task={request.cores}"
            parameters |= {"use_srun": True, "srun_args": [own, *arguments]}
        return parameters

    def ended(self, tickets: Sequence[Ticket], delivered: Set[str]) -> dict[str, str]:
        now = time.monotonic()
        if now < self._next_look:
            return {}
        self._next_look = now + min(30, 1 + (now - self._opened) / 20)  # spare the controller
        states = self._states(tickets)
        if states is None:
            return {}
        forgotten = [ticket for ticket in tickets if ticket.job_id not in states]
        ended = {ticket.job_id: "" for ticket in forgotten} | _accounted(forgotten)
        for job_id, state in states.items():
            if state == "COMPLETED" and job_id not in delivered:  # its file is on its way
                if now - self._completed.setdefault(job_id, now) > FILE_DELAY_SECONDS:
                    ended[job_id] = state
            elif state in FINAL_STATES:
                ended[job_id] = state
        return ended

    def _states(self, tickets: Sequence[Ticket]) -> dict[str, str] | None:
        """Of the jobs that Slurm still lists. Silence from Slurm does not make a job lost."""
        flags = "--noheader", "--array", "--all", "--states=all", f"--user={os.getuid()}"
        try:
            lines = _call("squeue", *flags, "--format=%i|%T|%r|%j").splitlines()
        except OSError as error:
            self.warn(f"squeue failed ({error}). The jobs go on, and it is asked again.")
            return None
        ours, states = {(ticket.job_id, ticket.mark) for ticket in tickets}, {}
        for job_id, state, reason, name in (x.split("|", 3) for x in lines if x.count("|") >= 3):
            if (job_id, name) in ours:
                states[job_id] = state
                if state == "PENDING" and reason not in ORDINARY_REASONS:
                    self.warn(f"Slurm holds jobs back, for the reason {reason}.")
        return states

    def cancel(self, tickets: Sequence[Ticket]) -> None:
        for name in {ticket.mark for ticket in tickets}:
            # The last first, or they would start on the cores that the first give up.
            ids = [ticket.job_id for ticket in reversed(tickets) if ticket.mark == name]
            _call("scancel", "--quiet", f"--name={name}", *ids)


def _accounted(tickets: Sequence[Ticket]) -> dict[str, str]:
    """The last states of jobs that squeue has dropped, if the cluster keeps accounts."""
    if not tickets:
        return {}
    arrays = ",".join({ticket.job_id.partition("_")[0] for ticket in tickets})
    flags = "--noheader", "--parsable2", "--allocations", "--format=JobID,State,JobName"
    try:
        lines = _call("sacct", *flags, f"--jobs={arrays}").splitlines()
    except OSError:
        return {}
    ours = {(ticket.job_id, ticket.mark) for ticket in tickets}
    rows = (line.split("|", 2) for line in lines if line.count("|") >= 2)
    return {job_id: state for job_id, state, name in rows if (job_id, name) in ours}


def _call(*command: str) -> str:
    # A user's defaults for these programs could hide our jobs.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=env)
    if done.returncode:
        raise OSError(one_line(done.stderr))
    return done.stdout
