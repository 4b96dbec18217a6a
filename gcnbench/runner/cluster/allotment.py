"""How much of its node's memory Slurm has given the job that this process is in."""

import os

import psutil

from gcnbench.runner.cluster.launcher import Request
from gcnbench.runner.cluster.slurm_commands import allotted_memory

MIB = 2**20


def job_memory(request: Request, node_memory: int) -> int:
    """A job that Slurm gives no figure gets the node's share for its CPUs."""
    cpus = _number("SLURM_CPUS_ON_NODE") or request.cores
    gpus = _number("SLURM_GPUS_ON_NODE") or request.gpus
    mebibytes = (
        _number("SLURM_MEM_PER_GPU") * gpus
        or _number("SLURM_MEM_PER_NODE")
        or _number("SLURM_MEM_PER_CPU") * cpus
    )
    node_cpus = psutil.cpu_count(logical=_number("SLURM_THREADS_PER_CORE") != 1) or cpus
    return (
        mebibytes * MIB
        or allotted_memory(os.environ["SLURM_JOB_ID"])  # no variable tells DefMemPerGPU or --mem=0
        or node_memory * cpus // node_cpus
    )


def _number(variable: str) -> int:
    return int(os.environ.get(variable, 0))
