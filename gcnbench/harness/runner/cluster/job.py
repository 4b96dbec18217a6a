"""What a job does on its node: run one case, and leave the result in a file of its own."""

import os
import signal
import socket
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import psutil

from gcnbench.base.errors import UsageError, one_line
from gcnbench.base.procfs import host_memory
from gcnbench.base.resources import JOB_MEMORY
from gcnbench.harness.case import Case
from gcnbench.harness.config.job_requests import Launcher, Request
from gcnbench.harness.process.bootstrap import on_parent_death
from gcnbench.harness.runner.cluster.cores import own_cores
from gcnbench.harness.runner.cluster.handover import with_secrets, without_secrets
from gcnbench.harness.runner.cluster.job_directory import JobDirectory, run_name
from gcnbench.harness.runner.cluster.slurm_commands import allocated_memory
from gcnbench.harness.runner.machine import describe_machine, gpu_count
from gcnbench.harness.runner.plan import Plan, Planned, Settings
from gcnbench.harness.runner.runner import CaseRunner

CACHE_GRACE_SECONDS = 900


@dataclass(frozen=True)
class Task:
    """What a job is sent: one run of one case."""

    planned: Planned
    repeat: int
    settings: Settings
    request: Request

    @property
    def name(self) -> str:
        return run_name(self.planned.case.id, self.repeat)

    def for_disk(self) -> "Task":
        case = without_secrets(self.planned.case)
        return replace(self, planned=replace(self.planned, case=case))


def make_tasks(plan: Plan, launcher: Launcher) -> list[Task]:
    first = replace(
        plan.settings,
        out=plan.settings.out.absolute(),
        cache_dir=plan.settings.cache_dir.absolute(),
        data_dir=plan.settings.data_dir.absolute(),
        tracking=None,  # its address may hold a password, and a task is written to disk
        cache_grace=CACHE_GRACE_SECONDS,
    )
    later = replace(first, save_arrays=False)  # repeats would write the same file
    return [
        Task(planned, repeat, later if repeat else first, launcher.request(planned.case))
        for planned, repeat in plan.runs()
    ]


def job_facts(job_id: str, request: Request) -> dict[str, Any]:
    """Added to a result's `machine`."""
    return {"job_id": job_id, "job_minutes": request.minutes, "job_memory_bytes": request.memory}


def run_on_slurm(task: Task) -> None:
    # The whole node, so that jobs of different sizes on one kind of node are one machine.
    memory = host_memory()[0]
    node = {**describe_machine(), "cores": os.cpu_count() or 1, "memory_bytes": memory}
    _run(task, node, job_memory(task.request, memory), task.request.gpus)


def job_memory(request: Request, node_memory: int) -> int:
    """Of this Slurm job's allocation. One without a figure gets the node's share for its CPUs."""

    def slurm(name: str) -> int:
        return int(os.environ.get(f"SLURM_{name}", 0))

    cpus, gpus = slurm("CPUS_ON_NODE") or request.cores, slurm("GPUS_ON_NODE") or request.gpus
    mebibytes = slurm("MEM_PER_GPU") * gpus or slurm("MEM_PER_NODE") or slurm("MEM_PER_CPU") * cpus
    node_cpus = psutil.cpu_count(logical=slurm("THREADS_PER_CORE") != 1) or cpus
    return (
        mebibytes * 2**20
        or allocated_memory(os.environ["SLURM_JOB_ID"])  # no variable tells DefMemPerGPU or --mem=0
        or node_memory * cpus // node_cpus
    )


def run_locally(task: Task, memory: int, visible_gpus: str | None) -> None:
    on_parent_death(signal.SIGKILL)  # without submitit's controller, nothing could end the job
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)  # submitit has overwritten the user's
    if visible_gpus is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible_gpus
    _run(task, describe_machine(), memory, gpus_to_find=0)  # the plan has looked for them


def _run(task: Task, node: dict[str, Any], memory: int, gpus_to_find: int) -> None:
    import submitit

    # submitit ignores it; we would then take the worker's end for a crash.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ[JOB_MEMORY] = str(memory)
    node["host"] = socket.gethostname()
    node |= job_facts(submitit.JobEnvironment().job_id, task.request)
    directory = JobDirectory(task.settings.out)
    on_phase = partial(directory.write_progress, task.name, node)
    on_phase(None)
    warnings: list[str] = []
    runner = CaseRunner(task.settings, "", warnings.append)
    with own_cores(task.request.cores) as cpus:
        node["job_cpus"] = ",".join(map(str, cpus))
        try:
            _require_gpus(task.planned.case, gpus_to_find)
            whole = replace(task.planned, case=with_secrets(task.planned.case))
            result = runner.run(whole, task.repeat, on_phase)
        except UsageError as error:
            told = one_line(str(error))
            result = runner.result(task.planned, task.repeat, status="crashed", error=told)
        of_the_case = {name: result.machine[name] for name in ("gpu", "source")}
        machine = {**result.machine, **node, **of_the_case}
        directory.write_result(replace(result, machine=machine), warnings)


def _require_gpus(case: Case, needed: int) -> None:
    if needed and (count := gpu_count(case.engine.python)) < needed:
        raise UsageError(
            f"device={case.device}: torch finds {count} GPU(s) on {socket.gethostname()}, and the "
            f"case needs {needed}; check hydra.launcher.partition and gpus_per_node or gres, and "
            "torch's build"
        )
