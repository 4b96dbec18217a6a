"""Jobs on this machine. submitit would start them all at once, so the queue is kept here."""

import os
from collections.abc import Sequence, Set
from contextlib import suppress
from pathlib import Path

import psutil
import submitit

from gcnbench.base.resources import USABLE_SHARE, available_memory, usable_cores
from gcnbench.harness.config.job_requests import Launcher, Request
from gcnbench.harness.runner.cluster.cores import CAN_PIN, physical_cores
from gcnbench.harness.runner.cluster.handover import exported, variables_for
from gcnbench.harness.runner.cluster.job import Task, run_locally
from gcnbench.harness.runner.cluster.job_directory import JobRecord

KILL_DELAY_SECONDS = 10  # from the signal that time is up to the kill


class LocalScheduler:
    def __init__(self, launcher: Launcher, folder: Path) -> None:
        self.folder = folder.absolute()
        self.parallelism = launcher.array_parallelism if CAN_PIN else 1
        self.cores = min(usable_cores(), len(physical_cores())) if CAN_PIN else usable_cores()
        self.memory = int(available_memory() / USABLE_SHARE)
        self._jobs: dict[str, submitit.Job] = {}

    def next_batch(self, waiting: Sequence[Task], active: Sequence[JobRecord]) -> list[Task]:
        requests = [waiting[0].request, *(record.request for record in active)]
        fits = (
            len(requests) <= self.parallelism
            and sum(map(self._cores, requests)) <= self.cores
            and sum(map(self._memory, requests)) <= self.memory
            and sum(request.gpus > 0 for request in requests) <= 1
        )
        return [waiting[0]] if fits or not active else []

    def _cores(self, request: Request) -> int:
        return min(self.cores, request.cores)

    def _memory(self, request: Request) -> int:
        by_cores = self.memory * self._cores(request) // self.cores
        return request.memory or max(by_cores, self.memory // self.parallelism)

    def submit(self, batch: Sequence[Task]) -> list[JobRecord]:
        (task,) = batch
        executor = submitit.LocalExecutor(self.folder)
        executor.update_parameters(
            timeout_min=task.request.minutes + KILL_DELAY_SECONDS / 60,
            signal_delay_s=KILL_DELAY_SECONDS,
        )
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        with exported(variables_for([task.planned.case])):
            job = executor.submit(run_locally, task.for_disk(), self._memory(task.request), gpus)
        self._jobs[job.job_id] = job
        log = str(job.paths.stderr)
        return [JobRecord("local", job.job_id, str(self.folder), log, task.request)]

    def ended(self, records: Sequence[JobRecord], with_result: Set[str]) -> dict[str, str]:
        return {record.job_id: "" for record in records if not self._controller(record)}

    def cancel(self, records: Sequence[JobRecord]) -> None:
        for controller in filter(None, map(self._controller, records)):
            with suppress(psutil.Error):
                controller.suspend()  # so that it starts nothing that the list would miss
                for process in *controller.children(recursive=True), controller:
                    with suppress(psutil.Error):
                        process.kill()

    def _controller(self, record: JobRecord) -> psutil.Process | None:
        """submitit's process for the job, while it runs. An earlier run may have started it."""
        job = self._jobs.get(record.job_id)
        with suppress(psutil.Error):
            if not (job and job.done()):
                process = psutil.Process(int(record.job_id))
                return process if job or record.mark in process.cmdline() else None
        return None
