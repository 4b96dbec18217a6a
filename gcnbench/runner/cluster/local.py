"""Jobs on this machine. submitit would start them all at once, so the queue is kept here."""

import os
from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path

import psutil
import submitit

from gcnbench.runner.cluster.cores import CAN_PIN, physical_cores
from gcnbench.runner.cluster.job import Task, run_locally
from gcnbench.runner.cluster.launcher import Launcher, Request
from gcnbench.runner.cluster.mailbox import Ticket
from gcnbench.runner.resources import USABLE_SHARE, available_memory, usable_cores

KILL_DELAY_SECONDS = 10  # from the signal that time is up to the kill


class LocalQueue:
    def __init__(self, launcher: Launcher, folder: Path) -> None:
        self.folder = folder.absolute()
        self.parallelism = launcher.parallelism if CAN_PIN else 1
        self.cores = min(usable_cores(), len(physical_cores())) if CAN_PIN else usable_cores()
        self.memory = int(available_memory() / USABLE_SHARE)
        self._jobs: dict[str, submitit.Job] = {}

    def next_batch(self, waiting: Sequence[Task], active: Sequence[Ticket]) -> list[Task]:
        requests = [waiting[0].request, *(ticket.request for ticket in active)]
        fits = (
            len(requests) <= self.parallelism
            and sum(map(self._cores, requests)) <= self.cores
            and sum(map(self._allowance, requests)) <= self.memory
            and sum(request.gpus > 0 for request in requests) <= 1
        )
        return [waiting[0]] if fits or not active else []

    def _cores(self, request: Request) -> int:
        return min(self.cores, request.cores)

    def _allowance(self, request: Request) -> int:
        by_cores = self.memory * self._cores(request) // self.cores
        return request.memory or max(by_cores, self.memory // self.parallelism)

    def submit(self, batch: Sequence[Task]) -> list[Ticket]:
        (task,) = batch
        executor = submitit.LocalExecutor(self.folder)
        executor.update_parameters(
            timeout_min=task.request.minutes + KILL_DELAY_SECONDS / 60,
            signal_delay_s=KILL_DELAY_SECONDS,
        )
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        job = executor.submit(run_locally, task, self._allowance(task.request), gpus)
        self._jobs[job.job_id] = job
        return [Ticket("local", job.job_id, str(self.folder), str(job.paths.stderr), task.request)]

    def ended(self, tickets: Sequence[Ticket], delivered: Set[str]) -> dict[str, str]:
        return {ticket.job_id: "" for ticket in tickets if not self._controller(ticket)}

    def cancel(self, tickets: Sequence[Ticket]) -> None:
        for controller in filter(None, map(self._controller, tickets)):
            with suppress(psutil.Error):
                controller.suspend()  # so that it starts nothing that the list would miss
                for process in *controller.children(recursive=True), controller:
                    with suppress(psutil.Error):
                        process.kill()

    def _controller(self, ticket: Ticket) -> psutil.Process | None:
        """submitit's process for the job, while it runs. An earlier run may have started it."""
        job = self._jobs.get(ticket.job_id)
        with suppress(psutil.Error):
            if not (job and job.done()):
                process = psutil.Process(int(ticket.job_id))
                return process if job or ticket.mark in process.cmdline() else None
        return None
