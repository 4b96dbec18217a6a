"""What a job does on its node: run one case, and leave the result in a file of its own."""

import os
import signal
import socket
from dataclasses import dataclass, replace
from typing import Any

from gcnbench.case import Case
from gcnbench.errors import UsageError, one_line
from gcnbench.launch import on_parent_death
from gcnbench.procfs import host_memory
from gcnbench.runner.cluster.allotment import job_memory
from gcnbench.runner.cluster.cores import own_cores
from gcnbench.runner.cluster.launcher import Request
from gcnbench.runner.cluster.mailbox import Mailbox, run_name
from gcnbench.runner.machine import describe_machine, gpu_count
from gcnbench.runner.plan import Planned, Settings
from gcnbench.runner.resources import JOB_MEMORY
from gcnbench.runner.runner import CaseRunner

CACHE_GRACE_SECONDS = 900


@dataclass(frozen=True)
class Task:
    planned: Planned
    repeat: int
    settings: Settings
    request: Request

    @property
    def name(self) -> str:
        return run_name(self.planned.case.id, self.repeat)


def make_task(planned: Planned, repeat: int, settings: Settings, request: Request) -> Task:
    own = replace(
        settings,
        out=settings.out.absolute(),
        cache_dir=settings.cache_dir.absolute(),
        data_dir=settings.data_dir.absolute(),
        tracking=None,  # its address may hold a password, and a task is written to disk
        save_arrays=settings.save_arrays and repeat == 0,  # repeats would write the same file
        cache_grace=CACHE_GRACE_SECONDS,
    )
    return Task(planned, repeat, own, request)


def job_facts(job_id: str, request: Request) -> dict[str, Any]:
    """Added to a result's `machine`."""
    return {"job_id": job_id, "job_minutes": request.minutes, "job_memory_bytes": request.memory}


def run_on_slurm(task: Task) -> None:
    # The whole node, so that jobs of different sizes on one kind of node are one machine.
    memory = host_memory()[0]
    node = {**describe_machine(), "cores": os.cpu_count() or 1, "memory_bytes": memory}
    _run(task, node, job_memory(task.request, memory), task.request.gpus)


def run_locally(task: Task, allowance: int, visible_gpus: str | None) -> None:
    on_parent_death(signal.SIGKILL)  # without submitit's controller, nothing could end the job
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # submitit has overwritten the user's
    if visible_gpus is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible_gpus
    _run(task, describe_machine(), allowance, gpus_to_find=0)  # the plan has looked for them


def _run(task: Task, node: dict[str, Any], allowance: int, gpus_to_find: int) -> None:
    import submitit

    # submitit ignores it; we would then take the worker's end for a crash.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ[JOB_MEMORY] = str(allowance)
    node["host"] = socket.gethostname()
    node |= job_facts(submitit.JobEnvironment().job_id, task.request)
    mailbox = Mailbox(task.settings.out)
    warnings: list[str] = []
    mailbox.write_progress(task.name, node, None)
    runner = CaseRunner(task.settings, "", warnings.append)
    with own_cores(task.request.cores) as cpus:
        node["job_cpus"] = ",".join(map(str, cpus))
        try:
            _require_gpus(task.planned.case, gpus_to_find)
            result = runner.run(
                task.planned, task.repeat, lambda now: mailbox.write_progress(task.name, node, now)
            )
        except UsageError as error:
            told = one_line(str(error))
            result = runner.result(task.planned, task.repeat, status="crashed", error=told)
        gpu = result.machine.get("gpu")
        mailbox.deliver(replace(result, machine={**result.machine, **node, "gpu": gpu}), warnings)


def _require_gpus(case: Case, needed: int) -> None:
    if needed and (count := gpu_count(case.engine.python)) < needed:
        raise UsageError(
            f"device={case.device}: torch finds {count} GPU(s) on {socket.gethostname()}, and the "
            f"case needs {needed}; check hydra.launcher.partition and gpus_per_node or gres, and "
            "torch's build"
        )
